"""In a user's logs, a training dialog that has a held-out dialog's prompt is a leak."""

import pytest
from helpers import chats, dialog, sentence, write_files

PROMPT = "A farmer has seven crates of eight melons and sells half of them. How many melons are left?"
SHORT_PROMPT = "What is the capital of Peru?"


@pytest.mark.parametrize(
    ("training", "held_out", "is_leak"),
    [
        ([[PROMPT, sentence(1)]], [PROMPT, "28"], True),
        ([[*dialog(1), PROMPT.lower(), sentence(2)]], [PROMPT, *dialog(3)[1:]], True),
        ([[PROMPT, sentence(1)]], ["Hi", "Hello!", PROMPT, "28"], True),
        ([[PROMPT, sentence(seed)] for seed in range(12)], [PROMPT, "28"], True),
        ([[SHORT_PROMPT, "Lima."]], [SHORT_PROMPT, "It is the city of Lima."], True),
        ([[SHORT_PROMPT, *dialog(1)[1:]]], [SHORT_PROMPT, "It is the city of Lima."], False),
        ([["Hello there!", sentence(1)]], ["Hello there!", sentence(2)], False),
        ([[sentence(1), PROMPT]], [sentence(2), PROMPT], False),
        ([[PROMPT, *dialog(seed)[1:]] for seed in range(12)], [PROMPT, *dialog(20)[1:]], False),
    ],
    ids="answer later_turn after_greeting many_answers short short_opening greeting reply canned_opening".split(),
)
def test_shared_prompt(build, training, held_out, is_leak):
    built = build("logs", {"a.jsonl": chats(training), "b.jsonl": chats([held_out], "test")})
    assert built.manifest.splits.get("train", 0) == (0 if is_leak else len(training))


@pytest.mark.parametrize("test_dialog", [[PROMPT, "28"], [PROMPT]])
def test_excluded_prompt_is_a_leak_with_any_answer_or_none(build, tmp_path, test_dialog):
    test_set = write_files(tmp_path / "test_set", {"a.jsonl": chats([test_dialog])})
    built = build("logs", {"a.jsonl": chats([[PROMPT, sentence(1)], dialog(2)])}, exclude=[test_set])
    assert built.dialogs == [dialog(2)]
