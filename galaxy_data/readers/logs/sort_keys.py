"""Turn numbers and timestamps, in any spelling, to numbers that sort."""

import re
import warnings
from contextlib import suppress

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import to_numpy

SortKeyArray = npt.NDArray[np.float64]
_MISSING_VALUES = pa.array(["nan", "nat", "none", "null", "n/a", "na", "-"])
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")


def parse_sort_keys(values: pa.StringArray) -> tuple[SortKeyArray, SortKeyArray]:
    """Return the values as numbers, with dates read month first and day first.

    A missing value is NaN, and one that cannot be parsed is infinite. If only one reading is valid for all
    `values`, both results hold it.
    """
    if (keys := _cast_to_numbers(values)) is not None:
        return keys, keys
    values = pc.if_else(pc.is_in(pc.utf8_lower(values), _MISSING_VALUES), pa.scalar(None, pa.string()), values)
    if (keys := _cast_to_numbers(values)) is not None:
        return keys, keys
    encoded = pc.dictionary_encode(values)
    texts = [" ".join(text.split()) for text in encoded.dictionary.to_pylist()]
    month_first = day_first = _parse_texts([_NUMERIC_DATE.sub(_format_month_first, text) for text in texts])
    if any(map(_NUMERIC_DATE.search, texts)):
        day_first = _parse_texts([_NUMERIC_DATE.sub(_format_day_first, text) for text in texts])
        error_counts = np.isinf(month_first).sum(), np.isinf(day_first).sum()
        if error_counts[0] != error_counts[1]:
            month_first = day_first = month_first if error_counts[0] < error_counts[1] else day_first
    indices = to_numpy(encoded.indices.fill_null(len(texts)))
    return np.append(month_first, np.nan)[indices], np.append(day_first, np.nan)[indices]


def _cast_to_numbers(values: pa.StringArray) -> SortKeyArray | None:
    with suppress(pa.ArrowInvalid):
        return to_numpy(values.cast(pa.float64()))
    for timezone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            return to_numpy(values.cast(pa.timestamp("us", timezone)).cast(pa.int64())) / 1e6
    return None


def _format_month_first(date: re.Match[str]) -> str:
    return _format_date(date[4], date[1], date[3])


def _format_day_first(date: re.Match[str]) -> str:
    return _format_date(date[4], date[3], date[1])


def _format_date(year: str, month: str, day: str) -> str:
    # Given an impossible month, the parser would swap it with the day.
    return (
        f"{year:0>4}".replace("00", "20", len(year) == 2) + f"-{month:0>2}-{day:0>2}" if int(month) <= 12 else "?"
    )


def _parse_texts(texts: list[str]) -> SortKeyArray:
    numbers = [_parse_number(text) for text in texts]
    if None not in numbers:
        return np.array(numbers, float)
    import pandas as pd

    series = pd.Series(texts)
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(series, errors="coerce", utc=True)
        if (failed := dates.isna()).any():
            dates = dates.dt.as_unit("us")
            dates[failed] = pd.to_datetime(series[failed], errors="coerce", utc=True, format="mixed").dt.as_unit(
                "us"
            )
    return np.nan_to_num((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(), nan=np.inf)


def _parse_number(text: str) -> float | None:
    """Parse a labeled number such as `turn_3` or `1,200`, or an offset such as `75:02.5`."""
    if match := re.fullmatch(r"(?:[^\W\d]+[ #-]?|#)?(\d+(?:\.\d+)?)\.?", re.sub(r"[,' ](?=\d{3}\b)", "", text)):
        return float(match[1])
    if re.fullmatch(r"\d+(:\d\d){1,2}([.,]\d+)?", text):
        return sum(float(part) * 60**power for power, part in enumerate(text.replace(",", ".").split(":")[::-1]))
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+,\d+", text) else None
