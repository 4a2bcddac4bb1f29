"""The input limits, malformed lines and byte ranges."""

import gzip

import pytest
from helpers import chats, dialog, zipped

from galaxy_data import GalaxyError

VALID_LINES = chats(map(dialog, range(300)))


def test_malformed_lines_are_rejects_up_to_the_limit(build):
    built = build("mine", {"a.jsonl": VALID_LINES + '{"id": "cut", "mess\n' + "[" * 100_000 + "\n"})
    assert (len(built.rows), built.counts.dropped) == (300, {"malformed": 2})
    assert [reject["source_turn"] for reject in built.rejects] == ["line 301", "line 302"]
    with pytest.raises(GalaxyError, match=r"4 of 304 lines are malformed.*line 301"):
        build("mine", {"a.jsonl": VALID_LINES + "oops\n" * 4})


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.jsonl", VALID_LINES + "x" * 3_000_000, "record_mb"),
        ("a.json", " " * 3_000_000 + "[]", "document_mb"),
        ("a.jsonl.gz", gzip.compress(b"\n" * 9_000_000), "expansion"),
        ("a.zip", zipped({"a.jsonl": b"\n" * 9_000_000}), "expansion"),
        ("a.zip", zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": zipped({})})})}), "archive_depth"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_input_that_exceeds_a_limit_is_rejected(build, name, content, limit):
    limits = {"record_mb": 1, "document_mb": 1, "free_expansion_mb": 1}
    with pytest.raises(GalaxyError, match=f"limits.{limit}"):
        build("mine", {name: content}, settings={"limits": limits})


def test_a_file_split_by_byte_range_gives_the_same_rows(build):
    partitioned = build("mine", {"a.jsonl": VALID_LINES}, settings={"partition_mb": 0.005})
    file_size, range_size = len(VALID_LINES), 2 * int(0.005 * 2**20)
    assert set(partitioned.manifest.sources["mine"].inputs) == {
        f"a.jsonl#bytes={start}-{min(start + range_size, file_size) - 1}"
        for start in range(0, file_size, range_size)
    }
    assert partitioned.rows == build("mine", {"a.jsonl": VALID_LINES}).rows
