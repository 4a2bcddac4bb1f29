"""Parsing of records with a format version."""

import re
from pathlib import Path

import pytest
from pydantic import Field

from galaxy_data import GalaxyError
from galaxy_data.common.stored_records import StoredRecord, parse_stored_record

PATH = Path("run/config.json")


class ExampleRecord(StoredRecord):
    format_version: int
    row_count: int = Field(alias="rows")


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_supported_version_round_trips_with_its_stored_keys(format_version):
    data = b'{"format_version":%d,"rows":7}' % format_version
    record = parse_stored_record(ExampleRecord, data, PATH, max_format_version=2)
    assert (record.row_count, record.model_dump_json().encode()) == (7, data)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'{"format_version":3}', "run has format version 3: upgrade galaxy-data to open it"),
        (b'{"format_version":2}', f"{PATH}: at rows: Field required"),
        (b'{"rows":7}', f"{PATH}: at format_version: Field required"),
        (b"{", f"{PATH}: Invalid JSON"),
    ],
)
def test_errors_name_the_path_and_the_cause(data, expected):
    with pytest.raises(GalaxyError, match=f"^{re.escape(expected)}"):
        parse_stored_record(ExampleRecord, data, PATH, max_format_version=2)
