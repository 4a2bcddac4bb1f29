"""With any executor and after any interruption, the shards are identical and the previous corpus is intact."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from helpers import COMMAND, Built, chats, comment, dialog, lines, run_command, shard_bytes, write_files

import galaxy_data
from galaxy_data import GalaxyError
from galaxy_data.common.filesystem import lock_directory
from galaxy_data.corpus_format.writer import ShardWriter
from galaxy_data.executors import local

REQUIRES_RAY = pytest.mark.skipif(find_spec("ray") is None, reason="Ray has no build for this Python")


@pytest.fixture(scope="module")
def reference_build(tmp_path_factory):
    """The options of a build of about 200 small tasks, and the shards that it writes with one worker."""
    posts = [
        comment(f"{thread}-{index}", index and f"{thread}-{index // 2}", thread=str(thread))
        for thread in range(150)
        for index in range(8)
    ]
    files = {"logs/a.jsonl": chats(dialog(index % 2500) for index in range(3000)), "reddit/RC_1": lines(posts)}
    directory = write_files(tmp_path_factory.mktemp("reference"), files | {"small.toml": "partition_mb = 0.012"})
    sources = [f"custom={directory}/logs", f"reddit={directory}/reddit"]
    options = {"sources": sources, "config": directory / "small.toml", "quiet": True, "report": False}
    galaxy_data.build_undial(directory / "out", workers=1, **options)
    arguments = ["build-undial", *(f"--source={source}" for source in sources), f"--config={directory}/small.toml"]
    return SimpleNamespace(options=options, arguments=arguments, shards=shard_bytes(directory / "out"))


@pytest.fixture
def output_directory(tmp_path):
    """An output directory that contains a previous corpus."""
    write_files(tmp_path, {"old.jsonl": chats([dialog("old")])})
    galaxy_data.build_undial(tmp_path / "out", sources={"old": tmp_path / "old.jsonl"}, report=False, quiet=True)
    return tmp_path / "out"


@pytest.fixture
def executed_tasks(monkeypatch):
    """The output directories of the tasks that run in this process."""
    directories, execute_task = [], local.execute_task
    monkeypatch.setattr(
        local,
        "execute_task",
        lambda task, directory: (directories.append(directory), execute_task(task, directory)),
    )
    return directories


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def restore_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell makes its background jobs ignore SIGINT.


def start_build(reference_build, output_directory, *options):
    command = [
        *COMMAND,
        *reference_build.arguments,
        "--out",
        output_directory,
        "--quiet",
        "--no-report",
        "--overwrite",
        *options,
    ]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=restore_sigint
    )
    wait_until(
        lambda: process.poll() is not None or len(list(output_directory.glob(".galaxy-work/read_jobs-*"))) > 3
    )
    return process


def assert_build_resumes(reference_build, output_directory, executed_tasks):
    assert Built(output_directory).dialogs == [dialog("old")]
    finished = {result.parent for result in output_directory.glob(".galaxy-work/[!a]*/result.json")}
    executed_tasks.clear()
    galaxy_data.build_undial(output_directory, workers=1, overwrite=True, **reference_build.options)
    assert finished and not finished.intersection(executed_tasks)
    assert shard_bytes(output_directory) == reference_build.shards
    assert not (output_directory / ".galaxy-work").exists()


@pytest.mark.parametrize(
    "options", [["--workers=2"], pytest.param(["--engine=ray", "--workers=2"], marks=REQUIRES_RAY)]
)
def test_every_executor_writes_the_same_bytes(reference_build, tmp_path, options):
    result = run_command(*reference_build.arguments, "--out", tmp_path, *options)
    assert result.returncode == 0, result.stderr
    assert shard_bytes(tmp_path) == reference_build.shards


@pytest.mark.parametrize("fault", ["ctrl-c", "kill -9", "dead worker"])
def test_interrupted_build_resumes(reference_build, output_directory, executed_tasks, fault):
    process = start_build(reference_build, output_directory, "--workers=2")
    workers = [child for child in psutil.Process(process.pid).children() if "popen_loky" in str(child.cmdline())]
    if fault == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(process.pid if fault == "kill -9" else workers[0].pid, signal.SIGKILL)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == {"ctrl-c": 130, "kill -9": -9, "dead worker": 1}[fault]
    assert "Traceback" not in message
    assert_build_resumes(reference_build, output_directory, executed_tasks)


@pytest.mark.parametrize(("owner", "name"), [(ShardWriter, "add"), (Path, "write_bytes")])
def test_build_resumes_after_a_full_disk(
    reference_build, output_directory, executed_tasks, monkeypatch, owner, name
):
    original = getattr(owner, name)

    def raise_disk_full(self, *arguments):
        if owner is ShardWriter or "manifest" in self.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(GalaxyError, match="the disk is full"):
        patch.setattr(owner, name, raise_disk_full)
        galaxy_data.build_undial(output_directory, workers=1, overwrite=True, **reference_build.options)
    assert_build_resumes(reference_build, output_directory, executed_tasks)


def test_changes_invalidate_only_the_dependent_tasks(tmp_path, executed_tasks):
    def build_and_list_stages(**settings):
        executed_tasks.clear()
        sources = {name: tmp_path / f"{name}.jsonl" for name in "ab"}
        galaxy_data.build_undial(
            tmp_path / "out", sources=sources, settings=settings, keep_work=True, report=False, quiet=True
        )
        return [directory.name.partition("_")[0] for directory in executed_tasks]

    write_files(tmp_path, {"a.jsonl": chats([dialog(1)]), "b.jsonl": chats([dialog(2)])})
    assert build_and_list_stages().count("read") == 2
    assert set(build_and_list_stages()) == {"write"}
    write_files(tmp_path, {"b.jsonl": chats([dialog(3)])})
    assert build_and_list_stages().count("read") == 1
    assert Built(tmp_path / "out").dialogs == [dialog(1), dialog(3)]
    assert build_and_list_stages(profiles={"repair": {"max_words": 99}})[:2] == ["clean", "clean"]


def test_invalid_input_preserves_the_previous_corpus(output_directory, tmp_path):
    with pytest.raises(GalaxyError, match=r"a\.json"):
        galaxy_data.build_undial(
            output_directory,
            sources={"new": write_files(tmp_path / "in", {"a.json": "{"})},
            overwrite=True,
            quiet=True,
        )
    assert Built(output_directory).dialogs == [dialog("old")]


def test_directory_that_is_not_a_corpus_is_not_modified(reference_build, tmp_path):
    write_files(tmp_path, {"manifest.json": {"format_version": 1}, "README.md": "user file"})
    with pytest.raises(GalaxyError, match="not a galaxy-data corpus"):
        galaxy_data.build_undial(tmp_path, overwrite=True, **reference_build.options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "manifest.json"]


def test_concurrent_build_is_refused(reference_build, output_directory):
    with lock_directory(output_directory, "build"):
        result = run_command(*reference_build.arguments, "--out", output_directory, "--overwrite")
    assert (result.returncode, "another build" in result.stderr) == (1, True)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def kill_process_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@pytest.mark.skipif(sys.platform != "linux", reason="Ray has clusters on Linux only")
@REQUIRES_RAY
def test_build_on_a_ray_cluster_survives_a_node_failure(reference_build, output_directory, monkeypatch):
    # Ray would replace 127.0.0.1 by the machine's own address, but not this other loopback address.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")
    monkeypatch.setenv("RAY_health_check_period_ms", "500")
    port, nodes = find_free_port(), []

    def start_node(*options):
        common_options = [
            "--block",
            "--disable-usage-stats",
            "--node-ip-address=127.0.0.2",
            "--object-store-memory=80000000",
        ]
        command = [Path(sys.executable).with_name("ray"), "start", *common_options, *options]
        nodes.append(
            subprocess.Popen(
                command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"}
            )
        )
        assert any("Ray runtime started" in line for line in nodes[-1].stdout)

    try:
        start_node("--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false")
        for first_port in (21000, 22000):
            start_node(
                f"--address=127.0.0.2:{port}",
                "--num-cpus=1",
                f"--min-worker-port={first_port}",
                f"--max-worker-port={first_port + 99}",
            )
        process = start_build(reference_build, output_directory, f"--ray-address=127.0.0.2:{port}")
        assert process.poll() is None
        kill_process_tree(nodes[-1])
        message = process.communicate(timeout=240)[1]
        assert process.returncode == 0, message
    finally:
        for node in nodes:
            kill_process_tree(node)
    assert shard_bytes(output_directory) == reference_build.shards
