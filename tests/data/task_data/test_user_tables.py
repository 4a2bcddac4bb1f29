"""All tables are made up."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from galaxy_data import GalaxyError
from galaxy_data.task_data.user_tables import read_user_tables

ROWS = [
    {"Model": "Heron 3", "Phone": "01632 960001", "Code": "007", "Price": "29.90"},
    {"Model": "Bramble, tall", "Code": "012", "Price": "9.99"},
]
RECORDS = [{"Phone": None} | row | {"Price": float(row["Price"])} for row in ROWS]
CSV = 'Model,Phone,Code,Price\nHeron 3,01632 960001,007,29.90\n"Bramble, tall",,012,9.99\n'


def read_rows(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    (table,) = read_user_tables(path).values()
    return table.rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n\r\n")),
        ("a.csv", "Stock list\n\n" + CSV),
        ("a.csv", "Stock list,,,\n,,,\n" + CSV),
        ("a.csv", 'Model;Phone;Code;Price;\n Heron  3 ;01632 960001;="007";29.90;\nBramble, tall;N/A;012;9.99;\n'),
        (
            "a.tsv",
            "\tModel\tPhone\tCode\tPrice\n0\tHeron 3\t01632 960001\t007\t29.90\n1\tBramble, tall\t\t012\t9.99",
        ),
        ("a.json", json.dumps(RECORDS, indent=1)),
        ("a.json", json.dumps({"count": 2, "data": RECORDS})),
        ("a.json", json.dumps({key: dict(enumerate(row[key] for row in RECORDS)) for key in RECORDS[0]})),
        ("a.json", json.dumps({key: [row[key] for row in RECORDS] for key in RECORDS[0]})),
        ("a.jsonl", "\n".join(map(json.dumps, RECORDS))),
    ],
)
def test_each_way_of_saving_gives_the_same_rows(tmp_path, name, content):
    assert read_rows(tmp_path / name, content) == ROWS


def test_typed_cells_become_text(tmp_path):
    columns = {"price": pa.array([29.99], pa.float32()), "sale": [True], "tags": [["a", "b"]], "size": [{"eu": 4}]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    (table,) = read_user_tables(tmp_path / "a.parquet").values()
    assert table.rows == [{"price": "29.99", "sale": "yes", "tags": "a, b", "size eu": "4"}]


def test_domains_come_from_the_file_name_or_the_argument(tmp_path):
    names = ["Road Bikes.csv", "restaurant_db.csv", "x.csv"]
    for name in names:
        (tmp_path / name).write_text(CSV)
    arguments = [*(tmp_path / name for name in names[:2]), f"Hotels={tmp_path / 'x.csv'}"]
    assert list(read_user_tables(arguments)) == ["road_bike", "restaurant", "hotel"]
    with pytest.raises(GalaxyError, match="the domain 'hotel' is taken"):
        read_user_tables([*arguments, arguments[-1]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV + "x,1,2,3,4\n", "line 4 has 5 cells"),
        ("a.csv", CSV + '"x,1,2,3\n', "line 4: a double quote"),
        ("a.csv", CSV.encode() + b"Caf\xe9,1,2,3\n", "line 4 is not UTF-8"),
        ("a.csv", "Model,Price\n", "has no rows"),
        ("a.csv", "Model,Model\na,b\n", "two columns are named 'Model'"),
        ("a.json", '[{"a": 1}, 2]', "record 2 is not an object"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2"),
        ("a.parquet", "text", "not a whole Parquet file"),
        ("a.docx", "text", "must end in"),
    ],
)
def test_errors_name_the_file_once_and_the_line(tmp_path, name, content, message):
    with pytest.raises(GalaxyError, match=message) as error:
        read_rows(tmp_path / name, content)
    assert str(error.value).count(name) == 1
