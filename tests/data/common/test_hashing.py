"""The vectorized hashes, compared with plain Python. Splits and stored signatures depend on their exact values."""

from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from galaxy_data.common import hashing

MODULUS = 2**64
GOLDEN_GAMMA = 0x9E3779B97F4A7C15
HASHES = st.integers(0, MODULUS - 1)


def mix_integer(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % MODULUS
    value = (value ^ value >> 27) * 0x94D049BB133111EB % MODULUS
    return value ^ value >> 31


def combine_integers(first, second):
    return mix_integer((first * GOLDEN_GAMMA + second) % MODULUS)


def hash_sequence(values):
    return sum(combine_integers(index, value) for index, value in enumerate(values)) % MODULUS


def hash_bytes(data):
    first, *rest = [int.from_bytes(data[start : start + 8], "little") for start in range(0, len(data) or 1, 8)]
    state = first + len(data) * GOLDEN_GAMMA
    state += sum(combine_integers(index, word) for index, word in enumerate(rest, 1))
    return mix_integer(state % MODULUS)


def test_mix_gives_the_splitmix64_outputs_of_seed_0():
    states = np.array([step * GOLDEN_GAMMA % MODULUS for step in (1, 2, 3)], np.uint64)
    assert hashing.mix_hashes(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


def test_hashes_have_the_values_of_format_version_1():
    hashes = hashing.hash_strings(pa.array(["", "a", "12345678", "123456789", "a table for two, 字 é 🙂"]))
    assert hashing.hashes_to_hex(hashes).to_pylist() == [
        "0000000000000000",
        "4f5da978776a9db1",
        "782ee4fd997bcc46",
        "01e28eae6a5be1fe",
        "3b3b4ee9eec0f688",
    ]
    assert hashing.hashes_to_hex(hashing.hash_sequences(hashes, np.array([0, 2, 5]))).to_pylist() == [
        "db87c9c9a517a502",
        "9153c87c669c7766",
    ]


@given(st.lists(st.tuples(HASHES, HASHES), max_size=8))
def test_mix_and_combine_match_the_reference_and_keep_their_inputs(pairs):
    first, second = np.array(pairs, np.uint64).reshape(-1, 2).T
    assert hashing.mix_hashes(first).tolist() == [mix_integer(value) for value, _ in pairs]
    assert hashing.combine_hashes(first, second).tolist() == [combine_integers(*pair) for pair in pairs]
    assert list(zip(first.tolist(), second.tolist(), strict=True)) == pairs


@given(st.lists(st.lists(HASHES, max_size=5), max_size=8))
@example([[], [1, 2], [], [2, 1], []])
def test_sequence_hashes_match_the_reference(sequences):
    values = np.array(list(chain.from_iterable(sequences)), np.uint64)
    offsets = np.array([0, *accumulate(map(len, sequences))], np.int64)
    assert hashing.hash_sequences(values, offsets).tolist() == [hash_sequence(sequence) for sequence in sequences]


@given(st.binary(max_size=40))
@example(bytes(range(200, 240)))
@example(bytes(17))
def test_hashes_of_all_spans_match_the_reference(data):
    spans = [(start, stop) for stop in range(len(data) + 1) for start in range(stop + 1)]
    starts, stops = np.array(spans, np.int64).T
    hashes = hashing.hash_spans(np.frombuffer(data, np.uint8), starts, stops - starts)
    assert hashes.tolist() == [hash_bytes(data[start:stop]) for start, stop in spans]


@given(st.lists(st.text(max_size=30), max_size=8), st.integers(0, 3))
@example(["", ""], 0)
def test_hashes_of_a_sliced_string_array_match_the_reference(texts, start):
    hashes = hashing.hash_strings(pa.array(texts, pa.string())[start:])
    assert hashes.tolist() == [hash_bytes(text.encode()) for text in texts[start:]]


@given(st.lists(HASHES, max_size=8))
@example([0, MODULUS - 1])
def test_hashes_convert_to_the_unit_interval_and_to_hexadecimal(values):
    hashes = np.array(values, np.uint64)
    assert hashing.hashes_to_uniform(hashes).tolist() == [(value >> 11) / 2**53 for value in values]
    assert (hashing.hashes_to_uniform(hashes) < 1).all()
    assert hashing.hashes_to_hex(hashes).to_pylist() == [f"{value:016x}" for value in values]


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        ("sha256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("git-sha1", "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f"),
    ],
)
def test_file_checksums(tmp_path, algorithm, expected):
    (tmp_path / "file").write_bytes(b"abc")
    assert hashing.compute_file_checksum(tmp_path / "file", algorithm) == expected
