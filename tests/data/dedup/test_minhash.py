import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.common.arrays import lengths_to_offsets
from galaxy_data.common.words import HashedWords
from galaxy_data.dedup.minhash import compute_minhash_columns

TEXTS = st.lists(st.sampled_from("red blue green parcel train late".split()), max_size=40).map(" ".join)


def compute_sketches(texts):
    columns = compute_minhash_columns(HashedWords(pa.array(texts)), lengths_to_offsets([1] * len(texts)))
    return columns.sketch.to_pylist()


@given(st.lists(TEXTS, min_size=1, max_size=20))
def test_a_sketch_does_not_depend_on_the_other_dialogs(texts):
    assert compute_sketches(texts) == [compute_sketches([text])[0] for text in texts]
