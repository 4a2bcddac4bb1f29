import hashlib
import json
import os
import subprocess
from itertools import count
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import REPOSITORY, Built, chats, write_files, zip_directory
from hypothesis import HealthCheck, settings
from mirror import Mirror
from typer.testing import CliRunner

import galaxy_data
from galaxy_data.cli import app
from galaxy_data.common.paths import CORPORA_DIRECTORY
from galaxy_data.config.catalog import load_catalog

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the user's caches or reaches another host."""
    os.environ |= {
        "GALAXY_DATA_MIRROR": Mirror().address,
        "NO_PROXY": "127.0.0.1",
        "GALAXY_DATA_CACHE": str(tmp_path_factory.mktemp("cache")),
        "HF_HOME": str(tmp_path_factory.mktemp("hub")),
        "HF_HUB_OFFLINE": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "COLUMNS": "200",
    }


@pytest.fixture
def build(tmp_path):
    """Build one source from files given by name and content."""
    numbers = count()

    def run(source, files, **options):
        number = next(numbers)
        directory, out = write_files(tmp_path / f"in{number}", files), tmp_path / f"out{number}"
        labeled = "act_map" in options or getattr(load_catalog().get(source), "corpus", None) == "unida"
        function = galaxy_data.build_unida if labeled else galaxy_data.build_undial
        function(out, sources={source: directory}, quiet=True, **{"report": False} | options)
        return Built(out)

    return run


@pytest.fixture
def clean(build):
    """Build dialogs, given as lists of texts, under a cleaning profile."""

    def run(dialogs, profile="forum", **settings):
        return build("logs", {"a.jsonl": chats(dialogs)}, settings={"logs": {"profile": profile}, **settings})

    return run


@pytest.fixture
def cli():
    return lambda *arguments, **options: CliRunner().invoke(
        app, list(map(str, arguments)), catch_exceptions=False, **options
    )


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    galaxy_data.build_unida(directory / "unida", sample=True, quiet=True)
    galaxy_data.build_undial(directory / "undial", sample=True, quiet=True)
    return {name: directory / name for name in ("unida", "undial")}


@pytest.fixture(scope="session")
def tiny_run(samples, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "tiny"
    return galaxy_data.train(directory, **samples, preset="tiny", steps=25, batch_size=8, quiet=True).directory


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    """The real releases, one directory per source."""
    if directory := os.environ.get("GALAXY_TEST_RAW"):
        return Path(directory)
    unpack = REPOSITORY.parent / "shared/data/unpack"
    if not unpack.exists():
        pytest.skip("no real data")
    base = tmp_path_factory.getbasetemp()
    shared_directory = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(shared_directory / "raw.lock"):  # The script skips archives that are already unpacked.
        subprocess.run([unpack, shared_directory / "raw"], check=True)
    return shared_directory / "raw"


@pytest.fixture(scope="session")
def whole_releases(raw, tmp_path_factory):
    """A `--raw` directory with the official MultiWOZ and ABCD instead of their partial copies."""
    directory = tmp_path_factory.mktemp("whole")
    paths = {path.name: path for path in raw.iterdir()}
    for name, path in (paths | {name: raw / "releases" / name for name in ("multiwoz", "abcd")}).items():
        (directory / name).symlink_to(path)
    return directory


@pytest.fixture(scope="session")
def real_corpora(whole_releases, tmp_path_factory):
    """The directory of UniDA and UnDial built from `whole_releases`. All test processes share one build."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real-corpora"
    with FileLock(directory.with_suffix(".lock")):
        for name, build_corpus in (("unida", galaxy_data.build_unida), ("undial", galaxy_data.build_undial)):
            if not (directory / name / "manifest.json").exists():
                build_corpus(directory / name, raw=whole_releases, allow_missing=True, quiet=True)
    return directory


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    server = Mirror()
    monkeypatch.setenv("GALAXY_DATA_MIRROR", server.address)
    monkeypatch.setenv("GALAXY_DATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()


@pytest.fixture
def samples_online(mirror, tmp_path, monkeypatch):
    """A catalogue whose downloads are the samples, with both kinds of checksum, and for STAR none."""
    for name, source in load_catalog().items():
        text = (CORPORA_DIRECTORY / name / "source.toml").read_text(encoding="utf-8").partition("[download]")[0]
        if source.download:
            data = zip_directory(source.sample_directory)
            mirror.files[f"/{name}/all.zip"] = data
            blob = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            checksum = {"star": "", "woz": f"git-sha1:{blob}"}.get(
                name, f"sha256:{hashlib.sha256(data).hexdigest()}"
            )
            mirrors = json.dumps([f"{mirror.address}/{directory}/" for directory in ("dead", name)])
            text += f"[download]\nmegabytes = 1\ndialogs = 2\nmirrors = {mirrors}\n"
            text += f'files = {{"all.zip" = "{checksum}"}}'
        write_files(tmp_path / "catalogue", {f"{name}/source.toml": text})
    monkeypatch.setenv("GALAXY_DATA_CATALOGUE", str(tmp_path / "catalogue"))
    return mirror
