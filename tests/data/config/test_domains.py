import tomllib

import pytest

from galaxy_data.common.paths import SCHEMAS_DIRECTORY
from galaxy_data.config.domains import to_snake_case, unify_domain


@pytest.mark.parametrize(
    ("native_name", "expected"),
    [
        ("hotel", "hotel"),
        ("hotels", "hotel"),
        ("Hotels_2", "hotel"),
        ("RideSharing_1", "taxi"),
        ("restaurant-search", "restaurant"),
        ("Travel_1", "attraction"),
        ("travel", "travel"),
        ("PET_ADVICE", "pet_advice"),
    ],
)
def test_unify_domain(native_name, expected):
    assert unify_domain(native_name) == expected


def test_to_snake_case():
    names = ["leaveAt", "trainID", "price range", "date.depart_origin", "check-in_date"]
    expected = ["leave_at", "train_id", "price_range", "date_depart_origin", "check_in_date"]
    assert list(map(to_snake_case, names)) == expected


def test_domain_table_lists_each_name_once_in_snake_case():
    table = tomllib.loads((SCHEMAS_DIRECTORY / "domains.toml").read_text(encoding="utf-8"))
    names = [name for domain, native_names in table.items() for name in (domain, *native_names)]
    assert sorted(names) == sorted(set(map(to_snake_case, names)))
