"""Spans, states and spacing in builds of the real releases, compared with the releases' own JSON.

`pytest -s` prints the figures that docs/formats.md gives.
"""

import json
import tarfile
import zipfile
from collections import Counter

import msgspec
import pyarrow as pa
import pytest

import galaxy_data
from galaxy_data.cleaning.detokenization import detect_tokenized_texts
from galaxy_data.config.domains import to_snake_case, unify_domain
from galaxy_data.corpus_format.corpus import Corpus


@pytest.fixture(scope="module")
def corpora(real_corpora):
    """Return the corpus of each source."""
    opened = [Corpus.open(real_corpora / name) for name in ("unida", "undial")]
    return {source: corpus for corpus in opened for source in corpus.manifest.sources}


def iterate_turns(corpora, source):
    """Yield (dialog id, turn) for each stored turn of `source`."""
    corpus = corpora[source]
    for _, batch in corpus.iterate_all_batches(corpus.manifest.select_shards("data", source=source)):
        for row in batch.to_pylist():
            dialog_id = row["id"].partition(":")[2].partition("#")[0]
            yield from ((dialog_id, turn) for turn in row["turns"])


def load_json(path):
    return msgspec.json.decode(path.read_bytes())


def remove_whitespace(text):
    return "".join(text.split())


def get_span_texts(turn):
    return Counter(
        (slot["slot"], remove_whitespace(turn["text"][slot["start"] : slot["end"]]))
        for slot in turn["slots"] or ()
        if slot["start"] is not None
    )


def get_state(turn):
    return turn["state"] and sorted((value["domain"], value["slot"], value["value"]) for value in turn["state"])


def normalize_state(values):
    return sorted((unify_domain(domain), to_snake_case(slot), value) for domain, slot, value in values)


def check_spans_survive(corpora, source, expected_spans, allows_inferred_spans):
    """`expected_spans` has the (slot, substring) pairs of each (dialog id, speaker, source turn)."""
    given_count = surviving_count = 0
    for dialog_id, turn in iterate_turns(corpora, source):
        expected = Counter(
            (to_snake_case(slot), remove_whitespace(substring))
            for source_turn in turn["source_turns"]
            for slot, substring in expected_spans[dialog_id, turn["speaker"], source_turn]
        )
        actual = get_span_texts(turn)
        given_count += expected.total()
        surviving_count += (expected & actual).total()
        for slot, text in actual - expected:
            values = [remove_whitespace(other["value"] or "") for other in turn["slots"] if other["slot"] == slot]
            assert allows_inferred_spans and text.lower() in map(str.lower, values), (dialog_id, turn)
    print(f"{source}: {surviving_count:,} of {given_count:,} spans survive")
    assert surviving_count >= 0.99 * given_count > 0


def check_states_equal(corpora, source, expected_states):
    """`expected_states` has the (domain, slot, value) triples after each (dialog id, source turn) of the user."""
    turn_count = 0
    for dialog_id, turn in iterate_turns(corpora, source):
        if turn["speaker"] == "user":
            assert get_state(turn) == normalize_state(expected_states[dialog_id, turn["source_turns"][-1]]), (
                dialog_id
            )
            turn_count += 1
    print(f"{source}: {turn_count:,} states are equal")
    assert turn_count >= 0.8 * len(expected_states)


def test_sgd_spans_and_states(corpora, whole_releases):
    spans, states = {}, {}
    for path in (whole_releases / "sgd").glob("*/dialogues_*.json"):
        for record in load_json(path):
            dialog_id, service_states = f"{path.parent.name}/{record['dialogue_id']}", {}
            for index, turn in enumerate(record["turns"]):
                spans[dialog_id, turn["speaker"].lower(), str(index)] = [
                    (span["slot"], turn["utterance"][span["start"] : span["exclusive_end"]])
                    for frame in turn["frames"]
                    for span in frame["slots"]
                ]
                if turn["speaker"] == "USER":
                    service_states |= {frame["service"]: frame["state"]["slot_values"] for frame in turn["frames"]}
                    states[dialog_id, str(index)] = [
                        (service, slot, "|".join(values))
                        for service, slot_values in service_states.items()
                        for slot, values in slot_values.items()
                    ]
    check_spans_survive(corpora, "sgd", spans, allows_inferred_spans=True)
    check_states_equal(corpora, "sgd", states)


def test_simjoint_spans_and_states(corpora, whole_releases):
    spans, states = {}, {}
    for record in (
        record for path in (whole_releases / "simjoint").glob("*/*.json") for record in load_json(path)
    ):
        dialog_id = record["dialogue_id"]
        for index, exchange in enumerate(record["turns"]):
            domain = dialog_id.partition("_")[0]
            states[dialog_id, str(index)] = [
                (domain, item["slot"], item["value"]) for item in exchange["dialogue_state"]
            ]
            for speaker in ("user", "system"):
                utterance = exchange.get(f"{speaker}_utterance", {"slots": []})
                spans[dialog_id, speaker, str(index)] = [
                    (span["slot"], " ".join(utterance["tokens"][span["start"] : span["exclusive_end"]]))
                    for span in utterance["slots"]
                ]
    check_spans_survive(corpora, "simjoint", spans, allows_inferred_spans=True)
    check_states_equal(corpora, "simjoint", states)


def test_convlab_taskmaster_spans_and_states(whole_releases, tmp_path):
    source, path = "taskmaster1", whole_releases / "releases/convlab/tm1.tar.xz"
    galaxy_data.build_undial(tmp_path, sources={source: path}, report=False, quiet=True)
    corpora = {source: Corpus.open(tmp_path)}
    with tarfile.open(path) as archive:
        records = msgspec.json.decode(archive.extractfile("data/dialogues.json").read(), type=list[msgspec.Raw])
    spans, states, seen_ids = {}, {}, set()
    for record in map(msgspec.json.decode, records):
        dialog_id = record["dialogue_id" if record["original_id"] in seen_ids else "original_id"]
        seen_ids.add(dialog_id)
        for index, turn in enumerate(record["turns"]):
            spans[dialog_id, turn["speaker"], str(index)] = [
                (act["slot"], turn["utterance"][act["start"] : act["end"]])
                for act in turn["dialogue_acts"]["non-categorical"]
                if "start" in act
            ]
            if turn["speaker"] == "user":
                states[dialog_id, str(index)] = [
                    (domain, slot, value)
                    for domain, values in turn["state"].items()
                    for slot, value in values.items()
                    if value
                ]
    assert corpora[source].manifest.sources[source].dialogs.read == 13_175
    check_spans_survive(corpora, source, spans, allows_inferred_spans=False)
    check_states_equal(corpora, source, states)


def test_native_taskmaster_spans(corpora, whole_releases):
    spans = {
        (record["conversation_id"], "user" if turn["speaker"] == "USER" else "system", str(turn["index"])): [
            (name, segment["text"])
            for segment in turn.get("segments", ())
            for name in {annotation["name"].partition(".")[2] for annotation in segment["annotations"]}
        ]
        for path in (whole_releases / "taskmaster2").glob("*/data/*.json")
        for record in load_json(path)
        for turn in record["utterances"]
    }
    check_spans_survive(corpora, "taskmaster2", spans, allows_inferred_spans=False)


def test_multiwoz_states(corpora, whole_releases):
    with zipfile.ZipFile(whole_releases / "multiwoz/MultiWOZ_2.1.zip") as archive:
        records = msgspec.json.decode(archive.read("MultiWOZ_2.1/data.json"), type=dict[str, msgspec.Raw])
    states = {
        (name.removesuffix(".json"), str(2 * index)): [
            (domain, slot, value)
            for domain, sections in entry["metadata"].items()
            for slot, value in (sections["semi"] | sections["book"]).items()
            if slot != "booked" and value not in ("", "not mentioned", "none")
        ]
        for name, record in records.items()
        for index, entry in enumerate(msgspec.json.decode(record)["log"][1::2])
    }
    check_states_equal(corpora, "multiwoz", states)


def test_dstc2_and_woz_states(corpora, whole_releases):
    states = {
        (path.parent.name, str(index)): [("restaurant", *item) for item in turn["goal-labels"].items()]
        for path in (whole_releases / "dstc2").glob("data/*/*/label.json")
        for index, turn in enumerate(load_json(path)["turns"])
    }
    check_states_equal(corpora, "dstc2", states)
    states = {
        (str(record["dialogue_idx"]), str(exchange["turn_idx"])): [
            ("restaurant", *belief["slots"][0]) for belief in exchange["belief_state"] if belief["act"] == "inform"
        ]
        for path in (whole_releases / "woz").glob("woz_*_en.json")
        for record in load_json(path)
        for exchange in record["dialogue"]
    }
    check_states_equal(corpora, "woz", states)


def test_multiwoz_21_token_spans_agree_with_22_character_spans(corpora, whole_releases):
    """A span is in both if turn, domain and value are equal. 2.2's text is available for validation and test."""
    directory = whole_releases / "multiwoz/MultiWOZ_2.2"
    acts = msgspec.json.decode((directory / "dialog_acts.json").read_bytes(), type=dict[str, msgspec.Raw])

    def get_compact_span(text, start, end):
        return len(remove_whitespace(text[:start])), len(remove_whitespace(text[:end]))

    expected_spans = {}
    for record in (record for path in directory.glob("*/dialogues_*.json") for record in load_json(path)):
        dialog_acts = msgspec.json.decode(acts[record["dialogue_id"]])
        for turn in record["turns"]:
            for label, _, value, start, end in dialog_acts[turn["turn_id"]]["span_info"]:
                key = (
                    record["dialogue_id"].removesuffix(".json"),
                    turn["turn_id"],
                    label.partition("-")[0].lower(),
                    value.lower(),
                )
                expected_spans.setdefault(key, []).append(get_compact_span(turn["utterance"], start, end))
    agreements = [
        get_compact_span(turn["text"], slot["start"], slot["end"]) in expected_spans[key]
        for dialog_id, turn in iterate_turns(corpora, "multiwoz")
        for slot in turn["slots"] or ()
        if slot["start"] is not None
        and (key := (dialog_id, turn["source_turns"][0], slot["domain"], slot["value"].lower())) in expected_spans
    ]
    print(f"multiwoz: {sum(agreements):,} of {len(agreements):,} spans agree with 2.2")
    assert sum(agreements) >= 0.97 * len(agreements) > 30_000


def test_at_most_two_percent_of_each_source_looks_tokenized(corpora):
    shares = {}
    for source, corpus in corpora.items():
        batches = corpus.iterate_all_batches(corpus.manifest.select_shards("data", source=source))
        texts = pa.concat_arrays([batch["turns"].flatten().field("text") for _, batch in batches])
        shares[source] = round(float(detect_tokenized_texts(texts).mean()), 4)
    print(json.dumps(shares))
    assert {source: share for source, share in shares.items() if share > 0.02} == {}
