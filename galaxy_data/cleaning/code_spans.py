"""Markdown code spans and fenced blocks, which repairs must leave unchanged."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from galaxy_data.common.arrays import (
    contains_byte,
    flatten_list_array,
    get_segment_positions,
    make_list_array,
    transform_rows,
)

type ColumnTransform = Callable[[pa.StringArray], pa.StringArray]

# An unclosed fence runs to the end of the text. A backtick after a letter is an apostrophe.
CODE_SPAN = re.compile(r"(```.*?(?:```|\Z)|``[^\n]{1,500}?``|(?<![\w`])`[^`\n]{1,500}`)", re.DOTALL)


def transform_prose(
    texts: pa.StringArray, prose_transform: ColumnTransform, code_transform: ColumnTransform = lambda code: code
) -> pa.StringArray:
    """Apply `prose_transform` outside code spans and `code_transform` inside them."""

    def transform_segments(rows: pa.StringArray) -> pa.StringArray:
        segments, offsets = flatten_list_array(
            pa.array(map(CODE_SPAN.split, rows.to_pylist()), pa.list_(pa.string()))
        )
        is_code = get_segment_positions(offsets) % 2 == 1
        segments = transform_rows(transform_rows(segments, ~is_code, prose_transform), is_code, code_transform)
        return pc.binary_join(make_list_array(segments, offsets), "")

    has_code = contains_byte(texts, b"`")
    return transform_rows(transform_rows(texts, ~has_code, prose_transform), has_code, transform_segments)
