import bz2
import gzip
import json
from collections import Counter
from compression import zstd
from itertools import pairwise

import pytest
from helpers import comment, lines, sentence
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data import GalaxyError

PAIR = [comment("a", None), comment("b", "a")]


def count_reply_pairs(built):
    ids = [[turn["source_turns"][0] for turn in row["turns"]] for row in built.rows]
    return Counter(pair for chain in ids for pair in pairwise(chain))


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 5)), max_size=40), st.randoms(use_true_random=False))
def test_every_clean_pair_is_in_exactly_one_row(build, tree_spec, rng):
    posts, expected, dropped = list(PAIR), {("a", "b")}, set()
    for index, (parent_choice, keep_draw) in enumerate(tree_spec):
        parent = posts[parent_choice % len(posts)]["id"]
        posts.append(comment(f"c{index}", parent, None if keep_draw else "[deleted]"))
        if not keep_draw:
            dropped.add(f"c{index}")
        elif parent not in dropped:
            expected.add((parent, f"c{index}"))
    in_order = build("reddit", {"RC_1": lines(posts)})
    rng.shuffle(posts)
    shuffled = build("reddit", {"RC_1": lines(posts[::2]), "RC_2": lines(posts[1::2])})
    assert count_reply_pairs(shuffled) == Counter(expected)
    assert shuffled.rows == in_order.rows
    assert shuffled.counts.read == len(posts)
    assert shuffled.counts.kept == len({name for pair in expected for name in pair})
    assert len(shuffled.rejects) == len(posts) - shuffled.counts.kept


def test_a_long_reply_path_and_a_cycle_lose_no_pair(build):
    line = [comment(f"c{n}", f"c{n - 1}" if n else None) for n in range(200)]
    built = build("reddit", {"RC_1": lines([*line, comment("x", "y"), comment("y", "x")])})
    assert count_reply_pairs(built) == Counter(
        [*((f"c{n}", f"c{n + 1}") for n in range(199)), ("x", "y"), ("y", "x")]
    )
    assert max(map(len, built.dialogs)) == 64


def compress_with_long_window(data):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(data) + compressor.flush()


@pytest.mark.parametrize(
    ("suffix", "compress"), [(".zst", compress_with_long_window), (".bz2", bz2.compress), (".gz", gzip.compress)]
)
def test_compressed_dumps_whole_and_truncated(build, suffix, compress):
    compressed = compress(lines(PAIR).encode())
    assert build("reddit", {f"RC_1{suffix}": compressed}).rows == build("reddit", {"RC_1": lines(PAIR)}).rows
    with pytest.raises(GalaxyError, match=rf"RC_1\{suffix}: the file is truncated"):
        build("reddit", {f"RC_1{suffix}": compressed[:-9]})


def test_a_submission_opens_its_thread_and_no_author_is_stored(build):
    submission = {"id": "t", "title": "Is it a weed?", "selftext": "[deleted]", "created_utc": "1200000000"}
    reply = comment("a", None, "It is, /u/made_up_author.", created_utc=1200000001.5)
    built = build("reddit", {"RS_1": lines([submission | {"subreddit": "gardening"}]), "RC_1": lines([reply])})
    assert built.dialogs == [["Is it a weed?", "It is, <user>."]]
    assert json.loads(built.only["meta"]) == {"subreddit": "gardening", "thread": "t", "date": "2008-01-10"}
    assert not any(
        b"made_up_author" in path.read_bytes() for path in built.directory.rglob("*.*") if path.is_file()
    )


def test_orphans_and_repeated_records_are_accounted_for(build):
    built = build("reddit", {"RC_1": lines([*PAIR, comment("o", "gone")]), "RC_2": lines(PAIR[1:])})
    assert (built.counts.read, built.counts.kept, built.counts.dropped) == (4, 2, {"duplicate": 1, "unpaired": 1})


@pytest.mark.parametrize(
    ("selection", "overrides"),
    [
        ({"subreddits": ["r/Gardening"]}, {"subreddit": "cars"}),
        ({"exclude_subreddits": ["cars"]}, {"subreddit": "Cars"}),
        ({"since": "2008-01-10"}, {"created_utc": 1_100_000_000}),
        ({"until": "2008-01-10"}, {"created_utc": 1_200_060_000}),
        ({"min_score": 1}, {"score": 0}),
    ],
)
def test_selection_filters_posts(build, selection, overrides):
    others = [comment("c", None, thread="u", **overrides), comment("d", "c", thread="u", **overrides)]
    built = build("reddit", {"RC_1": lines(PAIR + others)}, settings={"reddit": selection})
    assert (list(built.by_id), built.counts.dropped) == (["b"], {"filtered": 2})


def test_a_thread_stays_in_one_split(build):
    posts = [comment(f"{t}-{n}", n and f"{t}-0", thread=str(t)) for t in range(400) for n in range(3)]
    built = build("reddit", {"RC_1": lines(posts)})
    assert len({(row["meta"], row["split"]) for row in built.rows}) == 400
    assert list(built.manifest.splits) == ["train", "validation", "test"]


def test_convokit_prepends_the_title_to_the_root(build):
    utterances = [
        {"id": "t", "root": "t", "reply_to": None, "text": "It has thorns.", "user": "x"},
        {"id": "a", "conversation_id": "t", "reply-to": "t", "text": "It is a rose.", "meta": {"score": 2}},
    ]
    files = {
        "utterances.jsonl": lines(utterances),
        "conversations.json": {"t": {"title": "A weed?"}},
        "users.json": {},
    }
    assert build("reddit", files).dialogs == [["A weed? It has thorns.", "It is a rose."]]


def test_dialogpt_drops_zero_weight_turns(build):
    first, second, third = map(sentence, range(3))
    built = build(
        "reddit", {"train.tsv": f"t3_t,t1_a,t1_b\t0.0 {first} EOS 1.0 {second}\t1.0 {third}\n1.0 is out\tIt is.\n"}
    )
    assert built.dialogs == [[second, third], ["1.0 is out", "It is."]]
    assert built.reasons == {first: "zero_weight"}


def test_integer_parent_ids_are_decoded_as_base_36(build):
    posts = [comment("k3x", None), comment("k3y", "k3x")]
    expected = build("reddit", {"RC_1": lines(posts)}).rows
    posts = [post | {"parent_id": int(post["parent_id"][3:], 36)} for post in posts]
    assert build("reddit", {"RC_1": lines(posts)}).rows == expected


def test_a_zst_blocks_file_is_named_in_an_error(build):
    with pytest.raises(GalaxyError, match=r"RC_2\.zst_blocks.*not supported"):
        build("reddit", {"RC_1": lines(PAIR), "RC_2.zst_blocks": b"\0\0\0\0"})


def test_dialogpt_weights_on_some_turns_only(build):
    built = build("reddit", {"train.tsv": f"0.0 {sentence('a')} EOS {sentence('b')}\t{sentence('c')}\n"})
    assert [turn["text"] for turn in built.only["turns"]] == [sentence("b"), sentence("c")]
    assert built.reasons == {sentence("a"): "zero_weight"}
