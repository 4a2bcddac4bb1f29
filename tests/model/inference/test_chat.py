"""All venues and products are made up."""

import random
import re
from types import SimpleNamespace

import pytest

from galaxy_data.corpus_format.task_tables import Column, Table, dump_tables
from galaxy_model.dialog.database import Database
from galaxy_model.dialog.target_codec import Exchange
from galaxy_model.inference.chat import Chat, convert_to_24_hour_times

RESTAURANTS = [
    {"name": "ash grill", "area": "east", "food": "italian", "phone": "0101", "parking": "yes"},
    {"name": "birch cafe", "area": "east", "food": "thai", "phone": "0102", "parking": "no"},
    {"name": "cedar inn", "area": "east", "food": "thai", "parking": "no"},
    {"name": "dogwood's diner", "area": "west", "food": "greek", "phone": "0104", "parking": "yes"},
]
EAST, WEST, THAI, NORTH = {"area": "east"}, {"area": "west"}, {"food": "thai"}, {"area": "north"}
TWO_OFFERS = ("Hi", EAST, "try [value_name] or [value_name].")
BOOKING = "booked! your reference is [value_reference]."
REFERENCE_PATTERN = r"[0-9A-F]{8} \(made up: nothing is booked\)"


class ScriptedResponder:
    def __init__(self, database):
        self.codec = SimpleNamespace(database=Database(database))

    def respond(self, histories, requests):
        (self.history,), (request,) = histories, requests
        return [Exchange(request.user, {self.domain: self.constraints}, self.domain, [], self.response)]


def run_script(*turns, database=None, domain="restaurant"):
    """Each turn is the user's text, and the constraints and response that the model gives. Return the replies."""
    responder = ScriptedResponder(database or {"restaurant": RESTAURANTS})
    chat, replies, responder.domain = Chat(responder), [], domain
    for text, responder.constraints, responder.response in turns:
        replies.append(re.sub(REFERENCE_PATTERN, "REF", chat.reply(text).text))
    return replies


def test_chat_finds_and_books_a_restaurant(overfitted_run, cli):
    user_input = "I'd like a cheap place to eat near the river.\nYes, a table for four on Friday at seven.\n"
    output = cli("chat", overfitted_run, "--verbose", input=user_input).stdout
    for expected in ("bot: The Copper Ladle is cheap", "(made up", '"time": "19:00"', "matches: 1"):
        assert expected in output


@pytest.mark.parametrize(
    ("constraints", "response", "expected"),
    [
        (THAI, "i have [value_choice]: [value_name] and [value_name].", "I have 2: Birch Cafe and Cedar Inn."),
        (EAST, "there are [value_choice] in the [value_area].", "There are 3 in the east."),
        (EAST, "i have two restaurants.", "I have 3 restaurants."),
        (EAST, "[value_name] is a [value_food] place.", "Ash Grill is an italian place."),
        (WEST, "[value_name] serves thai food.", "Dogwood's Diner serves greek food."),
        (WEST, "try ash grill.", "Try Dogwood's Diner."),
        (EAST, "[value_name] is nice. [value_name] is [value_food].", "Ash Grill is nice. Ash Grill is italian."),
        (
            EAST,
            "a [value_food] place, [value_name], and a [value_food] one, [value_name].",
            "An italian place, Ash Grill, and a thai one, Birch Cafe.",
        ),
        (EAST, "this one is [value_food]. it is [value_name].", "This one is italian. It is Ash Grill."),
        (EAST, "[value_food] or [value_food]?", "Italian or thai?"),
        (EAST, "[value_name] has parking.", "Ash Grill has parking."),
        (EAST, "how many people? no problem, thank you.", "How many people? No problem, thank you."),
        (EAST, "there are no tables available then.", "There are no tables available then."),
    ],
)
def test_true_replies_keep_the_models_wording(constraints, response, expected):
    assert run_script(("Hi", constraints, response)) == [expected]


@pytest.mark.parametrize(
    "response",
    [
        "i have [value_choice] restaurants: [value_name] and [value_name].",
        "there are [value_choice]. [value_name] is [value_food]. [value_name] is [value_food].",
        "[value_name], [value_name], [value_name] and [value_name].",
        "there are [value_choice] [value_food] restaurants.",
        "i have [value_choice] cheap and [value_choice] dear ones.",
        "[value_name] is the only one.",
        "[value_name] and [value_name] are both [value_food].",
        "i am sorry, there are no [value_food] restaurants in the [value_area].",
        "i couldn't find anything.",
        "we don't have any.",
    ],
)
def test_false_counts_and_denials_become_a_listing(response):
    assert run_script(("Hi", EAST, f"{response} anything else?")) == [
        "I found 3 restaurants: Ash Grill, Birch Cafe and Cedar Inn. Anything else?"
    ]


@pytest.mark.parametrize(
    ("constraints", "response", "expected"),
    [
        (WEST, "there are several.", "I found one restaurant: Dogwood's Diner."),
        (WEST, "there are [value_choice] restaurants.", "I found one restaurant: Dogwood's Diner."),
        (EAST, "the number is [value_phone].", "I suggest Ash Grill. The number is 0101."),
        ({}, "there are [value_choice] [value_food] ones.", "I found 4 restaurants. I suggest Ash Grill."),
        (EAST, "[value_name] does not serve [value_food].", "For Ash Grill, the food is italian."),
        (THAI, "[value_name] has free parking.", "For Birch Cafe, parking: no."),
        ({"name": "cedar inn"}, "call [value_phone].", "For Cedar Inn, the phone number is not listed."),
    ],
)
def test_false_attributes_are_replaced(constraints, response, expected):
    assert run_script(("Hi", constraints, response)) == [expected]


@pytest.mark.parametrize(
    "response",
    ["how about [value_name]?", "try ash grill.", "i have several.", BOOKING, "there is no [value_food] place."],
)
def test_no_venue_is_named_when_none_matches(response):
    assert run_script(("Hi", THAI | NORTH, response)) == [
        "Sorry, there is no restaurant with food thai and area north. Would you like something else?"
    ]


@pytest.mark.parametrize("response", [BOOKING, "i have booked [value_name].", "your reservation was successful."])
def test_an_ambiguous_venue_is_not_booked(response):
    replies = run_script(
        TWO_OFFERS, ("Book it", EAST, response), ("The second one", EAST, "i booked [value_name].")
    )
    assert replies[1:] == ["Which restaurant would you like: Ash Grill or Birch Cafe?", "I booked Birch Cafe."]


def test_an_unnamed_venue_is_not_booked():
    assert run_script(("Book", THAI, BOOKING)) == ["Which restaurant would you like: Birch Cafe or Cedar Inn?"]
    assert run_script(("Book", WEST, BOOKING), ("Yes", WEST, BOOKING)) == [
        "Would you like Dogwood's Diner?",
        "Booked! Your reference is REF.",
    ]


def test_the_user_may_leave_the_choice_to_the_bot():
    assert run_script(TWO_OFFERS, ("Either, you pick", EAST, "i booked [value_name]."))[1] == "I booked Ash Grill."


def test_trains_are_told_apart_by_their_times():
    trains = [
        {"trainid": "TR1", "leave": "09:00", "arrive": "10:00"},
        {"trainid": "TR2", "leave": "11:00", "arrive": "12:00"},
    ]
    turns = [("Book", {}, BOOKING), ("The 11am one", {}, "booked [value_id], arriving at [value_arrive].")]
    assert run_script(*turns, database={"train": trains}, domain="train") == [
        "Which train would you like: TR1 (09:00 to 10:00) or TR2 (11:00 to 12:00)?",
        "Booked TR2, arriving at 12:00.",
    ]


def test_the_model_sees_the_question_that_replaced_its_booking():
    responder = ScriptedResponder({"restaurant": RESTAURANTS})
    responder.domain, responder.constraints, responder.response = "restaurant", THAI, BOOKING
    Chat(responder).reply("Book")
    assert responder.history[0].response == "which restaurant would you like: [value_name] or [value_name]?"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the second one, please", "Birch Cafe: 0102."),
        ("The latter.", "Birch Cafe: 0102."),
        ("first", "Ash Grill: 0101."),
        ("Not the first one", "Birch Cafe: 0102."),
        ("BIRCH CAFÉ sounds good", "Birch Cafe: 0102."),
        ("The thai one", "Birch Cafe: 0102."),
        ("What about Dogwoods Diner?", "Dogwood's Diner: 0104."),
    ],
)
def test_the_user_picks_a_row_and_it_stays_the_subject(text, expected):
    response = "[value_name]: [value_phone]."
    assert run_script(TWO_OFFERS, (text, EAST, response), ("Again?", EAST, response))[1:] == [expected] * 2


@pytest.mark.parametrize("response", ["it is [value_phone].", "[value_name] is at [value_phone]."])
def test_details_are_given_for_each_row_until_one_is_picked(response):
    assert run_script(TWO_OFFERS, ("First, the phone?", EAST, response))[1] == (
        "For Ash Grill, the phone number is 0101. For Birch Cafe, the phone number is 0102."
    )


def test_alternatives_are_new_rows():
    turn = ("Is there another?", THAI, "how about [value_name]?")
    assert run_script(turn, turn, turn) == [
        "How about Birch Cafe?",
        "How about Cedar Inn?",
        "Sorry, there is no other restaurant that matches.",
    ]


def test_a_users_values_keep_their_spelling():
    rows = [
        {"name": "eRider {1}", "color": "Red", "price": "$20.50"},
        {"name": "eRider {1}", "color": "Blue", "price": "$30.00"},
    ]
    columns = [
        Column("bike", "Model", "name", "name"),
        *(Column("bike", slot, slot) for slot in ("color", "price")),
    ]
    database = dump_tables({"bike": Table("bike", rows, columns)})
    turn = ("Hi", {"price": "over 25"}, "[value_name] costs $ [value_price].")
    assert run_script(turn, database=database, domain="bike") == ["eRider {1} (Blue) costs $30.00."]


def test_a_domain_without_a_table_uses_the_constraints():
    turn = ("Hi", {"leave": "09:00"}, "a [value_car] at [value_leave] from [value_departure].")
    assert run_script(turn, domain="taxi") == ["A blue saloon (made up) at 09:00 from (unknown departure)."]


def test_random_replies_name_only_matching_rows_with_their_own_phones():
    rng = random.Random(0)
    sentences = [
        BOOKING,
        "try [value_name].",
        "[value_name] or [value_name]?",
        "i have [value_choice] restaurants.",
        "[value_name] is at [value_phone].",
        "call [value_phone].",
        "[value_food] or [value_food]?",
        "there are no other restaurants.",
        "it has parking.",
    ]
    for _ in range(300):
        turns = [
            (
                rng.choice(["Hi", "Another?", "Any will do"]),
                rng.choice([EAST, WEST, THAI, NORTH, {}]),
                " ".join(rng.sample(sentences, rng.randint(1, 3))),
            )
            for _ in range(3)
        ]
        for (_, constraints, _), reply in zip(turns, run_script(*turns), strict=True):
            matches = [row for row in RESTAURANTS if constraints.items() <= row.items()]
            for row in RESTAURANTS:
                assert row in matches or not re.search(f"{row['name']}|{row.get('phone', '$^')}", reply.lower())
            assert set(re.findall(r"(\d+) restaurants", reply)) <= {str(len(matches))}
            for name, phone in re.findall(r"([A-Z]\S+ [A-Z]\w+)(?: is at|, the phone number is) (\d+)", reply):
                assert any((row["name"], row.get("phone")) == (name.lower(), phone) for row in matches)
            assert ("there is no restaurant" in reply) == (not matches)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("saturday 7pm", "saturday 19:00"),
        ("from 9.15 A.M. to 12:30 pm, or 12am", "from 09:15 to 12:30, or 00:00"),
        ("for 2 among us at 19:05 pm", "for 2 among us at 19:05 pm"),
    ],
)
def test_twelve_hour_times_are_converted(text, expected):
    assert convert_to_24_hour_times(text) == expected
