import inspect

import pytest

import galaxy_data
from galaxy_data import GalaxyError


@pytest.mark.parametrize("name", sorted(set(galaxy_data.__all__) - {"GalaxyError"}))
def test_public_function_has_its_name_and_explicit_parameters(name):
    function = getattr(galaxy_data, name)
    parameters = inspect.signature(function).parameters.values()
    assert function.__name__ == name
    assert [str(parameter) for parameter in parameters if str(parameter).startswith("**")] == []


def test_functions_print_nothing_to_stdout(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = galaxy_data.build_undial(sample=True, sources=["woz"], report=False)
    assert galaxy_data.verify("data/undial") == manifest
    assert galaxy_data.export("data/undial", "hub") == manifest.splits
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("build_unida", {"engine": "spark"}, "--engine must be one of 'local', 'ray', got 'spark'"),
        ("evaluate", {"split": "dev"}, "--split must be one of 'validation', 'test', got 'dev'"),
        ("evaluate", {"scorer": "old"}, "--scorer must be one of 'standard', 'paper', got 'old'"),
        ("evaluate", {"examples": -1}, "--examples must be at least 0, got -1"),
        (
            "export",
            {"corpus": "a", "out": "b", "format": "csv"},
            "--format must be one of 'parquet', 'turns', 'messages', 'galaxy', 'convlab', got 'csv'",
        ),
    ],
)
def test_invalid_argument_error_names_the_option_and_value(name, arguments, message):
    with pytest.raises(GalaxyError) as raised:
        getattr(galaxy_data, name)(**arguments)
    assert str(raised.value) == message
