"""Time each command, and then its Python function with imports done, on a small and a large input."""

import argparse
import functools
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from typing import Any

import datasets
from experiments import build_if_missing
from log_exports import WRITERS, sample_dialogs, write_exports
from measure import GALAXY_DATA_COMMAND, create_parser, measure_command

import galaxy_data
from galaxy_data.corpus_format.card import format_markdown_table

# An option value that is replaced with the path of a new directory.
_NEW_DIRECTORY = "<new directory>"
_LOG_DIALOG_COUNTS = {"small": 100, "large": 20_000}
_CHAT_TURNS = ["I need a cheap restaurant in the north.", "Italian, please.", "What is the phone number?"]
_SILENT_COMMANDS = ("sources", "inspect", "preview", "chat")
_LOAD_SCRIPTS = {
    "whole": "datasets.load_dataset(corpus, cache_dir=cache)",
    "streaming": "sum(1 for _ in datasets.load_dataset(corpus, cache_dir=cache, split='train', streaming=True))",
}


@dataclass
class Call:
    name: str
    positional: list[Any] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    base: Path | None = None
    """A corpus that the output directory starts as a copy of."""

    def resolve_options(self, directory: Path) -> dict[str, Any]:
        if self.base:
            shutil.copytree(self.base, directory)
        return {key: directory if value == _NEW_DIRECTORY else value for key, value in self.options.items()}

    def make_command(self, options: dict[str, Any]) -> list[Any]:
        if self.name in _LOAD_SCRIPTS:
            script = f"import datasets, sys; corpus, cache = sys.argv[1:]; {_LOAD_SCRIPTS[self.name]}"
            return [sys.executable, "-c", script, *self.positional, options["cache"]]
        flags = [f"--source={source}" for source in options.pop("sources", ())]
        flags += [] if self.name in (*_SILENT_COMMANDS, "evaluate") else ["--quiet"]
        flags += [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
        return [*GALAXY_DATA_COMMAND, self.name.replace("_", "-"), *self.positional, *flags]

    def run_function(self, options: dict[str, Any]) -> None:
        if self.name in _LOAD_SCRIPTS:
            paths = {"corpus": str(self.positional[0]), "cache": str(options["cache"])}
            eval(_LOAD_SCRIPTS[self.name], paths | {"datasets": datasets})
        elif self.name == "chat":
            list(map(galaxy_data.chat(*self.positional).reply, _CHAT_TURNS))
        else:
            quiet = {} if self.name in _SILENT_COMMANDS else {"quiet": True}
            getattr(galaxy_data, self.name)(*self.positional, **options, **quiet)


def iterate_calls(args: argparse.Namespace, directory: Path, size: str) -> Iterator[tuple[str, Call]]:
    """Yield each row's title and its call on the input of `size`. Not every row has both sizes."""
    is_small, out = size == "small", {"out": _NEW_DIRECTORY}
    unida, undial = (directory / size / name for name in ("unida", "undial"))
    logs, undial_base = directory / f"logs-{size}", directory / "append-base"

    def build_logs(file_name: str, **options: Any) -> dict[str, Any]:
        return out | {"raw": args.raw, "sources": [f"logs={logs / file_name}"]} | options

    if is_small:
        yield "`sources`", Call("sources")
    yield "`fetch`", Call("fetch", ["woz" if is_small else "chitchat"], {"raw": _NEW_DIRECTORY})
    for name in ("unida", "undial"):
        origin = {"sample": True} if is_small else {"raw": args.raw}
        yield f"`build-{name}`", Call(f"build_{name}", [], out | origin)
    for file_name in WRITERS:
        yield f"logs, `{file_name}`", Call("build_undial", [], build_logs(file_name))
    yield "`--append`", Call("build_undial", [], build_logs("messages.jsonl", append=True), undial_base)
    for file_name in ("messages.jsonl", "zendesk.json", "message-rows.xlsx"):
        yield f"`preview {file_name}`", Call("preview", [logs / file_name])
    yield "`inspect`", Call("inspect", [undial])
    yield "`inspect --text`", Call("inspect", [undial], {"text": "no such words"})
    yield "`verify`", Call("verify", [undial])
    for export_format in ("parquet", "turns", "messages", "galaxy", "convlab"):
        yield f"`export`, {export_format}", Call("export", [unida], out | {"format": export_format})
    for mode in _LOAD_SCRIPTS:
        yield f"`load_dataset`, {mode}", Call(mode, [undial], {"cache": _NEW_DIRECTORY})
    yield "`tag`", Call("tag", [directory / "tagger"], out | {"corpus": undial})
    yield "`train --steps 1`", Call("train", [], out | {"unida": unida, "undial": undial, "steps": 1})
    yield "`evaluate`", Call("evaluate", [args.run], {"corpus": unida})
    yield (
        "`label`",
        Call("label", [args.run], out | {"corpus": unida if is_small else directory / "labeled-input"}),
    )
    if is_small:
        yield "`chat`", Call("chat", [args.task_run])


def time_call(call: Call, scratch_directory: Path) -> list[str]:
    """Return table cells: the command's seconds and GiB, and the function's seconds."""
    with tempfile.TemporaryDirectory(dir=scratch_directory) as directory:
        command = call.make_command(call.resolve_options(Path(directory, "command")))
        measurement = measure_command(*command, input_text="\n".join(_CHAT_TURNS))
        options = call.resolve_options(Path(directory, "function"))
        getattr(galaxy_data, call.name, None)  # Imports the function.
        start_time = time.perf_counter()
        call.run_function(options)
        seconds = time.perf_counter() - start_time
    return [f"{measurement.seconds:.1f}", f"{seconds:.1f}", f"{measurement.peak_gib:.1f}"]


def prepare_inputs(directory: Path, raw: Path) -> None:
    for name in ("unida", "undial"):
        build_if_missing(name, directory / "small" / name, None, sample=True)
        build_if_missing(name, directory / "large" / name, raw)
    star = {"sources": ["star"], "settings": {"max_dialogs": 1000}}
    build_if_missing("unida", directory / "labeled-input", raw, **star)
    build_if_missing("undial", directory / "append-base", raw, sources=["abcd", "amazonqa", "chitchat"])
    for size, dialog_count in _LOG_DIALOG_COUNTS.items():
        write_exports(directory / f"logs-{size}", sample_dialogs(directory / "large" / "undial", dialog_count))
    galaxy_data.train(directory / "tagger", task="acts", unida=directory / "large" / "unida", quiet=True)
    for name in ("woz", "chitchat"):
        (directory / "mirror" / name).mkdir(parents=True, exist_ok=True)
        for file in (raw / name).rglob("*.json"):
            shutil.copy(file, directory / "mirror" / name)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--run", type=Path, required=True, help="a pre-trained run of the compact preset")
    parser.add_argument("--task-run", type=Path, required=True, help="a run that is fine-tuned on MultiWOZ")
    parser.add_argument("--rows", default="", help="a regular expression for their titles; default: all")
    args = parser.parse_args()
    directory = args.scratch / "commands"
    prepare_inputs(directory, args.raw)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=directory / "mirror")
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["GALAXY_DATA_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
    datasets.disable_progress_bars()

    rows: dict[str, list[str]] = {}
    for size in ("small", "large"):
        for title, call in iterate_calls(args, directory, size):
            if re.search(args.rows, title):
                cells = time_call(call, directory)
                print(size, title, *cells, file=sys.stderr)
                rows.setdefault(title, []).extend(cells[: 2 if size == "small" else 3])
    header = ["", "small: command", "Python", "large: command", "Python", "GiB"]
    print(format_markdown_table(header, [[title, *cells, "", "", ""][:6] for title, cells in rows.items()]))
    print("--help:", f"{median(measure_command(*GALAXY_DATA_COMMAND, '--help').seconds for _ in range(9)):.2f} s")
    json_load_script = Path(__file__).with_name("json_load.py")
    print("json.load:", measure_command(sys.executable, json_load_script, args.raw, directory / "large" / "unida"))


if __name__ == "__main__":
    main()
