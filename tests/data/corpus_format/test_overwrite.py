"""Whether an input file with an old name and a new content is an edit, or a loss of dialogs."""

import pytest
from helpers import chats, dialog, shard_bytes, write_files

import galaxy_data
from galaxy_data import GalaxyError


def build_export(directory, month, seeds, **options):
    path = write_files(directory / month, {"export.jsonl": chats(map(dialog, seeds))}) / "export.jsonl"
    return galaxy_data.build_undial(directory / "out", sources={"logs": path}, report=False, quiet=True, **options)


@pytest.mark.parametrize(
    ("month", "seeds"), [("feb", range(10, 20)), ("feb", range(1, 11)), ("jan", range(6, 16))]
)
def test_another_export_with_the_same_name_is_refused(tmp_path, month, seeds):
    build_export(tmp_path, "jan", range(10))
    expected = shard_bytes(tmp_path / "out")
    with pytest.raises(GalaxyError, match=r"from another export.jsonl\. .*--append.*--overwrite"):
        build_export(tmp_path, month, seeds)
    assert shard_bytes(tmp_path / "out") == expected
    assert build_export(tmp_path, month, seeds, append=True).splits == {"train": len({*range(10), *seeds})}


def test_small_export_is_refused_only_at_another_path(tmp_path):
    build_export(tmp_path, "jan", [1])
    assert build_export(tmp_path, "jan", [2]).splits == {"train": 1}
    with pytest.raises(GalaxyError, match="--append"):
        build_export(tmp_path, "feb", [3])


@pytest.mark.parametrize(("month", "seeds"), [("jan", range(5, 12)), ("feb", range(10)), ("feb", range(11))])
def test_edited_moved_or_cumulative_export_is_accepted(tmp_path, month, seeds):
    build_export(tmp_path, "jan", range(10))
    assert build_export(tmp_path, month, seeds).splits == {"train": len(seeds)}


def test_an_edit_is_accepted_after_the_project_has_moved(tmp_path):
    build_export(tmp_path / "old", "jan", [1, 2, 3, 4])
    assert build_export((tmp_path / "old").rename(tmp_path / "new"), "jan", [1, 2, 3]).splits == {"train": 3}
