"""The prefilters of `mask_texts` select every text that `mask_pii` changes. Every value is made up."""

import random

import numpy as np
import pyarrow as pa
import pytest

from galaxy_data.cleaning.masking import mask_texts
from galaxy_data.cleaning.pii.context import TextContext
from galaxy_data.cleaning.pii.detection import mask_pii
from galaxy_data.cleaning.repair import repair_texts
from galaxy_data.config.cleaning import MaskingConfig

PREFIXES = ["", "", "my ", "admin", "db_", "x", "2", "é ", "(", "a b c d e f g h i j k l m n o "]
LABELS = """password|Password|PW|pwd|pass|Passphrase|Token|key|secret|Bearer|pin|PIN|cvv2|2fa|otp|auth code|phone
|code you sent|numbers on the back|signin with bob and|loggedin using|card|ssn|iban|id|it is|ok|""".replace(
    "\n", ""
).split("|")
CONNECTORS = ["", " ", " ", ": ", "=", ":\n", " is ", " are ", "'s", "/", ",", ".", "-", "_", '":"', " for it is "]
VALUES = [
    *"""hunter22x swordfish 123 4821 Tr0ub4dor!x Tr0ub4dor!? 3f2a9c1e-77b1-4c0d-9a55-0b6e1d2c3a4f
    pk_test_FAKEFAKEFAKE xoxa-FAKE-FAKE-FAKE SG.FAKE-FAKE-FAKE-FAKE.FAKE-FAKE-FAKE-FAKE AKIAFAKEFAKEFAKEFAKE
    AIzaFAKE-FAKE-FAKE-FAKE-FAKE-FAKE-FAKE eyJFAKE-FAKE.FAKE-FAKE.FAKE sk-FAKE-FAKE-FAKE-FAKE-FAKE
    glpat-FAKE-FAKE-FAKE-FAKE db://ann:fake@host 4155550132 415-555-0132 4111111111111111 536-22-8726 QQ123456C
    ann@example.org ann(at)example.edu u/some_one /USER/some_one 192.0.2.7 2001:db8::7
    GB82WEST12345698765432 a1.bcd.efg.hij.klm""".split(),
    "+44 20 7946 0958",
    "(415) - (555) 0132",
    "GB 82 WEST",
    "GB82 WE ST12 3456 9876 5432",
    "ann at example dot io",
    "-----BEGIN PRIVATE KEY-----",
]
SUFFIXES = ["", "", "", ".", " and so on", " is my pin", " as the password"]
QUESTIONS = ["What is your PIN?", "Which number can we call?", "Hello."]


def mask_dialogs(texts):
    """Return the repaired and the masked `texts`. Each two consecutive texts are a dialog."""
    repaired, byte_classes = repair_texts(pa.array(texts))
    offsets = np.arange(0, len(texts) + 1, 2)
    masked = mask_texts(repaired, byte_classes, offsets, None, MaskingConfig(), repair=False)
    return repaired.to_pylist(), masked.texts.to_pylist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("adminPassword: hunter22x", "adminPassword: <secret>"),
        ("accessToken: 3f2a9c1e-77b1-4c0d-9a55-0b6e1d2c3a4f", "accessToken: <secret>"),
        ("the numbers on the back are 123", "the numbers on the back are <secret>"),
        ("signin with bob and Tr0ub4dor!x", "signin with bob and <secret>"),
    ],
)
def test_secret_without_a_separate_keyword_is_masked(text, expected):
    assert mask_dialogs(["Hello.", text])[1][1] == expected


def test_mask_texts_equals_mask_pii():
    generator, texts = random.Random(0), []
    for _ in range(6000):
        answer = "".join(map(generator.choice, (PREFIXES, LABELS, CONNECTORS, VALUES, SUFFIXES)))
        texts += [generator.choice(QUESTIONS), answer]
    repaired, masked = mask_dialogs(texts)
    kinds = MaskingConfig().enabled_kinds
    expected = [
        mask_pii(TextContext(answer, [question]), kinds, [])[0]
        for question, answer in zip(repaired[::2], repaired[1::2], strict=True)
    ]
    assert sum(map(str.__ne__, expected, repaired[1::2])) > 2000
    assert [pair for pair in zip(masked[1::2], expected, strict=True) if pair[0] != pair[1]] == []
