"""The option and argument types that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from galaxy_model.runtime.choices import Device


def declare_option(metavar: str, help: str, *, name: str | None = None, case_sensitive: bool = True) -> Any:
    """Declare an option that takes a value. `name` defaults to the parameter's name, in kebab case."""
    names = [name] if name else []
    return Option(*names, metavar=metavar, help=help, case_sensitive=case_sensitive)


def declare_flag(name: str, help: str) -> Any:
    """Declare a boolean option that has no `--no-` form."""
    return Option(name, help=help)


StringList = list[str] | None
ConfigOption = Annotated[Path | None, declare_option("FILE", "Settings, in TOML.")]
RawOption = Annotated[Path | None, declare_option("DIR", "Has one directory for each source. Default: the cache.")]
DeviceOption = Annotated[Device | None, declare_option("|".join(Device), "Default: the fastest available.")]
QuietFlag = Annotated[bool, declare_flag("--quiet", "Print errors only.")]
OverwriteFlag = Annotated[bool, declare_flag("--overwrite", "Replace the corpus in --out even if data is lost.")]
NoReportFlag = Annotated[bool, declare_flag("--no-report", "Write no report.html.")]
JsonFlag = Annotated[bool, declare_flag("--json", "Print one JSON object.")]
CorpusArgument = Annotated[Path, Argument(metavar="CORPUS", help="A corpus directory.")]
RunArgument = Annotated[str, Argument(metavar="RUN", help="A run directory, or a Hub repository with its files.")]
