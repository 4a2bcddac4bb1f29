"""MaskingConfig. Every text is made up; card and phone numbers are published test values or reserved ranges."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import Built, chat, comment, lines, write_files
from hypothesis import given
from hypothesis import strategies as st

from galaxy_data.cleaning.field_masking import FieldMasker
from galaxy_data.cleaning.masking import mask_texts
from galaxy_data.cleaning.repair import repair_texts
from galaxy_data.common.words import HashedWords
from galaxy_data.config.cleaning import MASK_KINDS, MaskingConfig
from galaxy_data.readers.base import RAW_DIALOG_SCHEMA

CASE_LINES = (Path(__file__).parent / "cases/masking.tsv").read_text(encoding="utf-8").splitlines()
CASES = [line.split("\t") for line in CASE_LINES[1:]]
QUESTION, ANSWER = "Is the ferry running today?", "Yes, it leaves at noon."
EXAMPLE_BY_KIND = {
    "email": "ann@example.org",
    "phone": "+44 20 7946 0958",
    "card": "4111 1111 1111 1111",
    "iban": "GB82 WEST 1234 5698 7654 32",
    "ssn": "536-22-8726",
    "ip": "192.0.2.7",
    "user": "@some_one",
    "secret": "sk_test_FAKEFAKEFAKEFAKE1234",
    "name": "Marit",
    "url": "https://example.com/a",
    "profanity": "bullshit",
}


def mask_dialog(texts, participants=(), **switches):
    repaired, byte_classes = repair_texts(pa.array(texts, pa.string()))
    names = pa.array([list(participants)], pa.list_(pa.string()))
    return mask_texts(
        repaired, byte_classes, np.array([0, len(texts)]), names, MaskingConfig(**switches), repair=True
    )


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_sentence_is_masked_as_expected(text, expected):
    assert mask_dialog([text]).texts.to_pylist() == [expected]


@pytest.mark.parametrize(
    ("history", "answer", "expected"),
    [
        (["What is your order number?"], "4155550132", "4155550132"),
        (["May I have your email and order ID?", "ann@example.org"], "4155550132", "4155550132"),
        (["Which model number is it?"], "Number is 415-555-0132.", "Number is <phone>."),
        (["Your phone number or order number?"], "4155550132", "<phone>"),
        (["What is your order number?", "It is 12.", "How do we get back to you?"], "4155550132", "<phone>"),
        (["What number can we call?"], "It is 61234567.", "It is <phone>."),
        (["What is your PIN?"], "Sure, it's 4821", "Sure, it's <secret>"),
        (["How many do you need?"], "4821", "4821"),
    ],
)
def test_question_is_the_context_of_a_bare_answer(history, answer, expected):
    assert mask_dialog([*history, answer]).texts[-1].as_py() == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "Marit Olsen",
            "This is Marit Olsen, or marit, Ms OLSEN's heir.",
            "This is <name>, or <name>, Ms <name>'s heir.",
        ),
        ("Zoë O'Neill-Berg", "Ask Zoë O'Neill-Berg.", "Ask <name>."),
        ("Will Carter", "Will you tell Will that it will do?", "Will you tell <name> that it will do?"),
        ("marit92", "I am marit92, or Marit.", "I am <name>, or <name>."),
        ("Help Desk", "The Help Desk is closed.", "The Help Desk is closed."),
        ("Marit Olsen", "Write to marit@example.org on maritime law.", "Write to <email> on maritime law."),
    ],
)
def test_participant_names_are_masked(name, text, expected):
    assert mask_dialog([text], [name]).texts.to_pylist() == [expected]


def test_names_are_scoped_by_dialog():
    texts, byte_classes = repair_texts(pa.array(["Marit and Jonas"] * 3))
    participants = pa.array([["Marit"], None, ["Jonas"]])
    masked = mask_texts(texts, byte_classes, np.arange(4), participants, MaskingConfig(), repair=True)
    assert masked.texts.to_pylist() == ["<name> and Jonas", "Marit and Jonas", "Marit and <name>"]


@pytest.mark.parametrize("disabled_kind", MASK_KINDS)
def test_each_kind_can_be_switched_off(disabled_kind):
    masked = mask_dialog(["; ".join(EXAMPLE_BY_KIND.values())], ["Marit"], **{disabled_kind: False})
    expected = [value if kind == disabled_kind else f"<{kind}>" for kind, value in EXAMPLE_BY_KIND.items()]
    assert masked.texts[0].as_py().split("; ") == expected
    assert masked.counts.tolist() == [[int(kind != disabled_kind) for kind in MASK_KINDS]]


FRAGMENTS = st.sampled_from([*EXAMPLE_BY_KIND.values(), "call", "pin", "(", "é"]) | st.text(max_size=5)


@given(st.lists(st.lists(FRAGMENTS, max_size=5).map(" ".join), max_size=6))
def test_words_are_those_of_the_masked_texts(texts):
    masked = mask_dialog(texts, ["Marit"])
    expected = HashedWords(masked.texts, np.ones(len(texts), bool))
    assert masked.words.hashes.tolist() == expected.hashes.tolist()
    assert masked.words.offsets.tolist() == expected.offsets.tolist()
    assert [part.tolist() for part in masked.words.letters] == [part.tolist() for part in expected.letters]


@pytest.mark.parametrize(
    "dialog_id", ["jane.doe@example.com", "+14155550132", "sms_4155550132", "447400123456", "chat-415-555-0132"]
)
def test_id_with_pii_is_replaced_by_a_hash_of_the_text(build, dialog_id):
    built = build("logs", {"a.jsonl": lines([chat(dialog_id, [QUESTION, ANSWER])])})
    anonymous = build("logs", {"a.jsonl": lines([{"messages": chat("", [QUESTION, ANSWER])["messages"]}])})
    assert built.only["id"] == anonymous.only["id"]
    assert sum(built.manifest.sources["logs"].masked.values()) == 1


@pytest.mark.parametrize(
    "dialog_id",
    ["48392017", "ticket-4155550132", "1700000000.000400", "2027-01-04", "550e8400-e29b-41d4-a716-446655440000"],
)
def test_other_ids_are_unchanged(build, dialog_id):
    assert (
        build("logs", {"a.jsonl": lines([chat(dialog_id, [QUESTION, ANSWER])])}).only["id"] == f"logs:{dialog_id}"
    )


def test_meta_and_domains_are_masked():
    meta = {
        "contact": {"email": "ann@example.org", "phone": 4155550132, "firstName": "Ann"},
        "subject": ["Refund for Marit"],
        "order_id": "4155550132",
        "created_at": 2125550147,
        "api_key": "abc",
        "open": True,
    }
    dialogs = pa.RecordBatch.from_pylist(
        [{"id": "1", "meta": json.dumps(meta), "domains": ["billing", "ann@example.org"]}], RAW_DIALOG_SCHEMA
    )
    counts = Counter()
    (row,) = FieldMasker(MaskingConfig(), counts).mask_dialog_fields(dialogs, pa.array([["Marit"]])).to_pylist()
    assert row["domains"] == ["billing", "<email>"]
    assert json.loads(row["meta"]) == meta | {
        "contact": {"email": "<email>", "phone": "<phone>", "firstName": "<name>"},
        "subject": ["Refund for <name>"],
        "api_key": "<secret>",
    }
    assert counts == {"email": 2, "phone": 1, "name": 2, "secret": 1}


def mask_meta(meta, participants=None):
    dialogs = pa.RecordBatch.from_pylist([{"id": "1", "meta": json.dumps(meta), "domains": []}], RAW_DIALOG_SCHEMA)
    names = participants and pa.array([participants])
    return json.loads(
        FieldMasker(MaskingConfig(), Counter()).mask_dialog_fields(dialogs, names)["meta"][0].as_py()
    )


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ({"customer": {"name": "Marit Olsen"}}, {"customer": {"name": "<name>"}}),
        ({"users": [{"profile": {"name": "Marit"}}]}, {"users": [{"profile": {"name": "<name>"}}]}),
        ({"name": {"first": "Marit"}}, {"name": {"first": "<name>"}}),
        ({"billing_last_name": "Olsen"}, {"billing_last_name": "<name>"}),
        ({"password": {"old": "abc"}}, {"password": {"old": "<secret>"}}),
        ({"userPin": "4821"}, {"userPin": "<secret>"}),
        ({"phone": {"home": 4155550132}}, {"phone": {"home": "<phone>"}}),
        ({"order": {"note": "4155550132"}}, {"order": {"note": "<phone>"}}),
        ({"customer": {"plan": {"name": "Gold"}}}, {"customer": {"plan": {"name": "Gold"}}}),
        ({"a@x.org": 1, "b@x.org": 2}, {"<email>": 1, "<email> 2": 2}),
        ({"a@x.org": 1, "<email>": 2, "<email> 2": 3}, {"<email> 3": 1, "<email>": 2, "<email> 2": 3}),
    ],
)
def test_meta_uses_parent_keys_and_keeps_every_value(meta, expected):
    assert mask_meta(meta) == expected


def test_participant_names_are_masked_in_meta_keys():
    assert mask_meta({"Marit": 1, "Jonas": 2}, ["Marit", "Jonas"]) == {"<name>": 1, "<name> 2": 2}


def test_slot_values_are_masked():
    values = {"phone": "4155550132", "order_id": "4155550132", "guest": "Marit", "pin": "4821", "area": None}
    slots = pa.array([[{"slot": slot, "value": value} for slot, value in values.items()], None])
    masked = FieldMasker(MaskingConfig(), Counter()).mask_slot_values(slots, pa.array([["Marit"], None]))
    assert [slot["value"] for slot in masked[0].as_py()] == ["<phone>", "4155550132", "<name>", "<secret>", None]
    assert masked[1].as_py() is None


def test_summary_and_manifest_count_each_kind(cli, tmp_path):
    record = chat("0", ["I am ann@example.org or bob@example.org.", "See https://example.com/a or 192.0.2.7."])
    write_files(tmp_path, {"a.jsonl": lines([record]), "build.toml": "[masking]\nip = false\n"})
    options = ["--config", tmp_path / "build.toml", "--out", tmp_path / "out", "--no-report"]
    result = cli("build-undial", f"--source=logs={tmp_path / 'a.jsonl'}", *options)
    assert "Masked in logs: email 2, url 1\n" in result.output
    assert Built(tmp_path / "out").manifest.sources["logs"].masked == {"email": 2, "url": 1}


def test_post_in_several_dialogs_is_counted_once(build):
    comments = [comment("a", None, "Write to ann@example.org about it."), comment("b", "a"), comment("c", "a")]
    built = build("reddit", {"RC_1.jsonl": lines(comments)})
    assert [turns[0] for turns in built.dialogs] == ["Write to <email> about it."] * 2
    assert built.manifest.sources["reddit"].masked == {"email": 1}


def test_rejects_are_masked_too(clean):
    assert clean([[QUESTION, ANSWER], ["Write to ann@example.org"]]).reasons == {"Write to <email>": "unpaired"}


def test_task_corpora_keep_their_fictional_numbers(build):
    record = {"convo_id": 1, "original": [["agent", "Your number?"], ["customer", "(555) 010-4477"]]}
    assert build("abcd", {"abcd_sample.json": [record]}).dialogs == [["Your number?", "(555) 010-4477"]]
