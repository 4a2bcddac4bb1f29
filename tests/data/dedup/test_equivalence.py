"""The strict near-duplicate rule of the `repair` profile. Every dialog is made up."""

import random

import pytest
from helpers import dialog

PROMPT = (
    "Hello, I ordered the oak table last week and I would like to know if I can still cancel it and get all of my "
    "money back, because it is too wide for the room and we have found another that we like more."
)
PREFIX = "I have looked at the order with the people in our warehouse, and this is what they have told me. "


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("We will refund you.", "We will not refund you."),
        ("You can cancel it.", "You can't cancel it."),
        ("It takes 2 days.", "It takes 9 days."),
        ("It takes two days.", "It takes nine days."),
        ("It comes on Friday.", "It comes on Sunday."),
        ("Please ask Maria.", "Please ask Marta."),
        ("Please ask the manager.", "Please ask the manager Jonas."),
        ("It is approved.", "It is rejected."),
        ("It went well.", "It went badly."),
        ("The option is A", "The option is B"),
        ("The balance is 5.", "The balance is -5."),
        ("It costs $5.", "It costs €5."),
        ("It weighs 1.5 kg.", "It weighs 15 kg."),
        ("Use `a+b` there.", "Use `a-b` there."),
        ("👍", "👎"),
    ],
)
def test_another_fact_makes_a_distinct_dialog(clean, first, second):
    dialogs = [[PROMPT, PREFIX + first], [PROMPT, PREFIX + second]]
    assert clean(dialogs, "repair").dialogs == dialogs


@pytest.mark.parametrize(
    ("first", "second"),
    [(["Yes."], ["Yes, for a fee."]), (["Hello."], ["Thanks."]), ([":)"], [":("]), (["Yes."], ["Yes.", "How?"])],
)
def test_long_prompt_does_not_make_answers_alike(clean, first, second):
    dialogs = [[PROMPT, *first], [PROMPT, *second]]
    assert clean(dialogs, "repair").dialogs == dialogs


@pytest.mark.parametrize(
    "variant",
    [
        ["YOU CANNOT RECEIVE THE E-MAIL"],
        ["You  can't receive the email!!"],
        ["Well, you just cannot receive the e-mail, thank you very much."],
        ["You cannot recieve the e-mail."],
        ["You currently cannot receive the e-mail."],
        ["You cannot receive the e-mail.", "Thanks!"],
    ],
)
def test_irrelevant_difference_makes_a_near_duplicate(clean, variant):
    original = [PROMPT, PREFIX + "You cannot receive the e-mail."]
    built = clean([original, [PROMPT, PREFIX + variant[0], *variant[1:]]], "repair")
    assert built.dialogs == [original]
    assert built.counts.dropped == {"near_duplicate": 1 + len(variant)}


def test_near_duplicates_are_found_among_many_dialogs_of_one_template(clean):
    originals = [[PROMPT, f"{PREFIX}It takes {number} days."] for number in range(200)]
    copies = [[prompt.upper(), f"{answer} Thanks."] for prompt, answer in originals]
    built = clean(originals + copies + originals, "repair", partition_mb=0.02)
    assert built.dialogs == originals


def test_planted_near_duplicates_are_dropped(clean):
    rng = random.Random(0)
    originals, copies = [dialog(number, 8) for number in range(200)], []
    for turns in originals:
        words = [turn.split() for turn in turns]
        for turn_words in rng.sample(words, 4):
            turn_words.insert(rng.randrange(len(turn_words)), rng.choice(["now", "please", "maybe", "really"]))
        copies.append([" ".join(turn_words).upper() for turn_words in words])
    built = clean(originals + copies, "repair", partition_mb=0.02)
    assert built.dialogs[:200] == originals
    assert len(built.rows) <= 204
