"""Training in subprocesses: resuming after SIGKILL, and data parallelism under torchrun."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import torch
from helpers import COMMAND, run_command, write_files
from safetensors.torch import load_file

from galaxy_model.modeling.losses import LOSS_TERMS


def read_training_log(run_directory):
    entries = map(json.loads, (run_directory / "metrics.jsonl").read_bytes().splitlines())
    return [entry for entry in entries if entry["split"] == "train"]


def read_losses(run_directory):
    return [[entry[name] for name in ("step", *LOSS_TERMS)] for entry in read_training_log(run_directory)]


def make_train_arguments(samples, directory, config):
    write_files(directory, {"run.toml": f'preset = "tiny"\nbatch_size = 6\n{config}'})
    return ["train", *(f"--{name}={path}" for name, path in samples.items()), f"--config={directory}/run.toml"]


def test_a_killed_run_resumes_with_the_same_losses_and_weights(samples, tmp_path):
    arguments = make_train_arguments(samples, tmp_path, "steps = 45\nvalidate_every = 7")
    resumed, uninterrupted = tmp_path / "resumed", tmp_path / "uninterrupted"
    process = subprocess.Popen([*COMMAND, *arguments, "--quiet", "--out", resumed])
    while process.poll() is None and not (resumed / "checkpoint.safetensors").exists():
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (resumed / "result.json").exists()
    first_entry = read_training_log(resumed)[0]
    for directory in (resumed, uninterrupted):
        assert run_command(*arguments, "--out", directory).returncode == 0
    assert read_training_log(resumed)[0] == first_entry  # A restart from step 0 would log other `seconds`.
    assert read_losses(resumed) == read_losses(uninterrupted)
    assert (resumed / "model.safetensors").read_bytes() == (uninterrupted / "model.safetensors").read_bytes()


def test_two_processes_make_the_same_updates_as_one(samples, tmp_path, cli):
    config = 'steps = 2\ndropout = 0\nsampled_softmax = false\nhardware = {device = "cpu", precision = "fp32"}'
    arguments = make_train_arguments(samples, tmp_path, config)
    distributed, single = tmp_path / "distributed", tmp_path / "single"
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run([*launcher, "-m", "galaxy_data", *arguments, "--out", distributed], check=True, env=environment)
    cli(*arguments, "--out", single)
    np.testing.assert_allclose(read_losses(distributed), read_losses(single), rtol=1e-4, atol=1e-6)
    weights = [load_file(directory / "model.safetensors") for directory in (distributed, single)]
    # A key bias changes no attention weight, so its gradient is rounding error, which Adam scales to full steps.
    compared = [{name: tensors[name] for name in tensors if "key.bias" not in name} for tensors in weights]
    torch.testing.assert_close(*compared, atol=1e-4, rtol=0)
