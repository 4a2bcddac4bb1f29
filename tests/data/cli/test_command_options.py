from pathlib import Path
from unittest.mock import create_autospec

import pytest
import typer

import galaxy_data
from galaxy_data.cli import app
from galaxy_data.config.build import BuildConfig
from galaxy_data.pipeline import build


def mock_function(monkeypatch, module, name):
    """Replace a function with a mock that rejects the arguments that the function would reject."""
    mock = create_autospec(getattr(module, name), return_value={})
    monkeypatch.setitem(vars(module), name, mock)
    return mock


def test_every_single_value_option_rejects_repetition(cli):
    options = [
        (name, parameter.opts[0])
        for name, command in typer.main.get_command(app).commands.items()
        for parameter in command.params
        if parameter.param_type_name == "option" and not (parameter.multiple or parameter.is_flag)
    ]
    assert ("export", "--out") in options
    for name, option in options:
        result = cli(name, option, "1", f"{option}=2")
        assert result.exit_code == 2 and f"{option} is given 2 times" in result.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build-unida --engine spark", "--engine: 'spark' is not one of 'local', 'ray'."),
        ("evaluate run --split dev", "--split: 'dev' is not one of 'validation', 'test'."),
        ("train --without-benchmark x", "--without-benchmark: 'x' is not one of 'multiwoz', 'kvret', 'camrest'."),
        ("build-unida --fraction sgd=0.1 --fraction SGD=0.2", "--fraction sgd is given twice"),
        ("build-unida --fraction sgd", "--fraction must be NAME=SHARE, such as sgd=0.1, got 'sgd'"),
        ("build-undial --act-map map.toml", "--act-map is for build-unida: UnDial has no acts"),
    ],
)
def test_invalid_value_gives_a_one_line_error(cli, arguments, message):
    result = cli(*arguments.split())
    assert (result.exit_code, result.stderr) == (1, f"Error: {message}\n")


def test_build_options_become_arguments_and_settings(cli, monkeypatch):
    build_corpus = mock_function(monkeypatch, build, "build_corpus")
    options = (
        "--source a --source b=c --seed 3 --fraction A=0.5 --subreddit cats --ignore-speaker bot --engine ray"
    )
    assert cli("build-undial", *options.split(), "--no-report", "--quiet").exit_code == 0
    positional, keywords = build_corpus.call_args
    assert positional == ("undial", None)
    assert (keywords["sources"], keywords["engine"], keywords["report"]) == (["a", "b=c"], "ray", False)
    assert BuildConfig().apply_overrides(keywords["settings"]) == BuildConfig(
        seed=3, fractions={"a": 0.5}, reddit={"subreddits": ["cats"]}, logs={"ignored_speakers": ["bot"]}
    )


def test_train_receives_every_repeated_corpus(cli, monkeypatch):
    train = mock_function(monkeypatch, galaxy_data, "train")
    monkeypatch.setattr("galaxy_data.cli.rendering.models.print_training_result", lambda result: None)
    assert cli("train", "--undial", "a", "--undial", "b", "--unida", "c", "--unida", "d").exit_code == 0
    keywords = train.call_args.kwargs
    assert (keywords["undial"], keywords["unida"]) == ([Path("a"), Path("b")], [Path("c"), Path("d")])


@pytest.mark.parametrize(
    ("arguments", "parameter", "expected"),
    [
        ("train --task MultiWOZ --quiet", "task", "multiwoz"),
        ("evaluate --task CamRest --json", "task", "camrest"),
        ("export corpus --out out --format Messages --quiet", "format", "messages"),
    ],
)
def test_task_and_format_are_case_insensitive(cli, monkeypatch, arguments, parameter, expected):
    function = mock_function(monkeypatch, galaxy_data, arguments.split()[0])
    assert cli(*arguments.split()).exit_code == 0
    assert function.call_args.kwargs[parameter] == expected
