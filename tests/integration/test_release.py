"""The wheel, optional dependencies, and files stored by the first release."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest
from helpers import COMMAND, REPOSITORY, Built

import galaxy_data
import galaxy_model
from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.catalog import load_catalog
from galaxy_data.executors import ray_cluster
from galaxy_model.artifacts.records import RunRecord

VERSION_1 = REPOSITORY / "tests/version_1"
"""Written by the first release, from the synthetic samples. Never regenerate these files."""


def test_the_demo_runs_from_the_wheel(tmp_path):
    install_command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*install_command, "--quiet", "--target", tmp_path / "site", REPOSITORY], check=True)
    installed_names = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert installed_names == {"bin", "galaxy_data", "galaxy_model"}
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    script = "from galaxy_data.common.paths import CORPORA_DIRECTORY; print(CORPORA_DIRECTORY)"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert output.strip() == str(tmp_path / "site/galaxy_data/corpora")
    subprocess.run([*COMMAND, "demo"], cwd=tmp_path, env=environment, check=True)
    assert sum(len(Built(tmp_path / "demo" / name).manifest.sources) for name in ("unida", "undial")) == 22
    assert (tmp_path / "demo/run/model.safetensors").exists()
    assert Built(tmp_path / "demo/tagged").manifest.splits == Built(tmp_path / "demo/undial").manifest.splits


def test_format_version_1_opens_and_its_signatures_still_match(tmp_path):
    galaxy_data.verify(VERSION_1 / "corpus", quiet=True)
    assert RunRecord.read(VERSION_1 / "run").settings.preset == "tiny"
    galaxy_data.build_unida(
        tmp_path, sources={"star": load_catalog()["star"].sample_directory}, report=False, quiet=True
    )
    stored_signatures, rebuilt_signatures = (
        pa.concat_batches([built.corpus.read_shard(shard) for shard in built.manifest.select_shards("signatures")])
        for built in (Built(VERSION_1 / "corpus"), Built(tmp_path))
    )
    format_1_columns = ["id", "utterances", "whole", "templated"]
    assert stored_signatures.select(format_1_columns) == rebuilt_signatures.select(format_1_columns)


def test_format_version_1_weights_reproduce_the_recorded_outputs():
    run = VERSION_1 / "fine_tuned"
    expected, model = json.loads((run / "answers.json").read_bytes()), galaxy_model.load(run, "cpu")
    assert model.encode(expected["dialogs"])[0] == pytest.approx(expected["encode"][0], abs=0.05)
    assert model.generate(expected["dialogs"], max_tokens=16) == expected["generate"]
    assert galaxy_data.chat(run).reply(expected["dialogs"][0][0]).text == "The Long Strand makes its own."


@pytest.mark.parametrize(
    ("version", "expected"), [((3, 14), "its `ray` extra$"), ((3, 15), "no build for Python 3.15")]
)
def test_missing_ray_error_names_the_cause(monkeypatch, version, expected):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(ray_cluster, "sys", SimpleNamespace(version_info=version))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with pytest.raises(GalaxyError, match=expected), ray_cluster.start_ray_executor(None, 1):
        pass


def test_streams_imports_without_the_compression_zstd_module():
    program = "import sys; sys.modules['compression.zstd'] = None; import galaxy_data.inputs.streams"
    subprocess.run([sys.executable, "-c", program], check=True)
