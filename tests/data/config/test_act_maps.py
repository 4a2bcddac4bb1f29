"""The act map schema, and the built-in maps on synthetic utterances."""

import re

import numpy as np
import pyarrow as pa
import pytest

from galaxy_data.common.errors import GalaxyError
from galaxy_data.config.act_maps import ActMap, UnmappedLabelError, load_shared_patterns
from galaxy_data.corpus_format.acts import ACTS


def user(text, *native_acts):
    return "user", text, list(native_acts)


def system(text, *native_acts):
    return "system", text, list(native_acts)


def build_map(*rules, additions=()):
    return ActMap.validate_values({"rules": rules, "additions": additions})


def map_dialogs(act_map, *dialogs):
    turns = [turn for dialog in dialogs for turn in dialog]
    return act_map.map_acts(
        pa.array([turn[2] for turn in turns], pa.list_(pa.string())),
        pa.array([turn[0] for turn in turns], pa.string()),
        pa.array([turn[1] for turn in turns], pa.string()),
        np.cumsum([0, *map(len, dialogs)]),
    )


def decode_bitmasks(bitmasks):
    return [{act for index, act in enumerate(ACTS) if bits >> index & 1} for bits in bitmasks.tolist()]


def get_acts(act_map, *dialogs):
    return decode_bitmasks(map_dialogs(act_map, *dialogs).utterance_bitmasks)


DEFAULT_RULE = {"labels": ["a", "b"], "acts": ["inform"]}


def test_each_native_act_has_its_own_acts_and_slot_act():
    act_map = build_map(
        {"labels": ["a"], "acts": ["offer", "inform"]},
        {"labels": ["b"], "acts": []},
        {"labels": ["c"], "acts": ["request"]},
        additions=[{"text": "thanks", "acts": ["thank_you"]}],
    )
    mapped = map_dialogs(act_map, [user("Thanks", "a(x=1)", "b"), ("system", "Hm", None), user("So?", "C(y)")])
    assert decode_bitmasks(mapped.native_bitmasks) == [{"offer", "inform"}, set(), {"request"}]
    assert mapped.slot_act_ids.tolist() == [ACTS.index("offer"), -1, ACTS.index("request")]
    assert decode_bitmasks(mapped.utterance_bitmasks) == [{"offer", "inform", "thank_you"}, set(), {"request"}]


def test_additions_apply_to_empty_labels_but_not_to_unlabeled_utterances():
    act_map = build_map(DEFAULT_RULE, additions=[{"speaker": "user", "acts": ["hi"]}])
    assert get_acts(act_map, [user("x"), system("x"), ("user", "x", None)]) == [{"hi"}, set(), set()]
    assert act_map.get_coverage("user") == ["inform", "hi"]
    assert act_map.get_coverage("system") == ["inform"]


@pytest.mark.parametrize(
    ("conditions", "expected_indices"),
    [
        ({"first_turn": True}, [0, 3]),
        ({"first_turn": False}, [1, 2, 4]),
        ({"turn_acts": "^b"}, [1]),
        ({"previous_acts": "^b"}, [2]),
        ({"previous_acts": "plum"}, [4]),
        ({"previous_text": "ONE|three"}, [1]),
        ({"new_value": ["name"]}, [0, 2, 3]),
        ({"new_value": ["name", "size"]}, [0, 2, 3, 4]),
        ({"new_value": ["missing"]}, []),
        ({"unless": [{"speaker": "user", "text": "one"}, {"previous_acts": "^b"}]}, [1, 3, 4]),
    ],
)
def test_conditions_see_only_their_own_dialog(conditions, expected_indices):
    act_map = build_map({"labels": ["a"], "acts": ["offer"], **conditions}, DEFAULT_RULE)
    acts = get_acts(
        act_map,
        [user("one", "a(name=The Fig)"), system("two", "a(name=fig)", "b"), user("three", "a(name=Plum)")],
        [user("four", "a(name=Plum)"), system("five", "a(size=2, nickname=Pear, name=Plum)")],
    )
    assert [index for index, turn_acts in enumerate(acts) if "offer" in turn_acts] == expected_indices


def test_a_batch_without_native_acts_maps_to_nothing():
    act_map = ActMap.load("multiwoz")
    assert get_acts(act_map) == []
    assert get_acts(act_map, [("user", "Thanks", None)]) == [set()]


def test_an_unmapped_label_is_reported_with_its_utterance():
    with pytest.raises(UnmappedLabelError) as raised:
        map_dialogs(build_map(DEFAULT_RULE), [user("x", "a", "b"), system("y", "a", "Other(x=1)")])
    assert (raised.value.label, raised.value.utterance_index) == ("Other", 1)


@pytest.mark.parametrize("name", load_shared_patterns())
def test_shared_patterns_are_expanded_in_the_validated_map(name):
    act_map = build_map({**DEFAULT_RULE, "text": f"(?&{name})"})
    assert "(?&" not in act_map.model_dump_json()
    assert ActMap.validate_values(act_map.model_dump()) == act_map


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ({"text": "(?&thank)", "acts": ["hi"]}, r"additions\[0\].text: 'thank' is not one of the shared patterns"),
        ({"unless": [{"previous_text": "("}], "acts": ["hi"]}, r"additions\[0\].unless\[0\].previous_text"),
        ({"acts": ["hello"]}, "'hello' is not one of the 20 acts"),
    ],
)
def test_an_invalid_addition_is_rejected(addition, message):
    with pytest.raises(GalaxyError, match=message):
        build_map(DEFAULT_RULE, additions=[addition])


FIG_OFFER = system("the fig is a nice place", "offer(name=the fig)")
TRIP_OFFER = system("I have 5 days in Oslo.", "offer(dst_city=Oslo, id=2)")
RIDE_OPTIONS = system("A van or a sedan?", "multiple_choice(car_type={van#sedan})")

# For each source: the expected acts of the last turn, then the dialog.
CASES = {
    "msr_e2e": [
        ("propose", system("Shall I book it for you?", "confirm_question")),
        ("expl-confirm", system("Just to confirm, is that in Reno?", "confirm_question(city=Reno)")),
        (
            "offer inform",
            system("There is one at 4:05. Is that okay?", "inform(starttime=4:05)", "confirm_question"),
        ),
        ("inform", user("At 4:05", "inform(starttime=4:05)"), system("4:05 it is.", "inform(starttime=4:05)")),
        ("request inform", user("What is on in Reno?", "request(moviename, city=Reno)")),
        ("inform", user("I need a cab to the pier.", "request(taxi, dropoff_location=the pier)")),
        ("request", user("What does it cost?", "request(cost)")),
        ("inform affirm", RIDE_OPTIONS, user("The van.", "inform(car_type=van)")),
        ("inform", user("Quill", "inform(personfullname=Quill)", "confirm_question", "multiple_choice(theater)")),
        ("request", system("Glad to assist. For which day?", "greeting", "request(date)")),
        ("hi inform", user("Hello, I would like a table for two tonight.", "greeting")),
        (
            "notify_success bye",
            system("All done. Enjoy the film!", "inform(taskcomplete, closing=Enjoy the film)"),
        ),
        ("notify_success thank_you", system("Thanks, your table is confirmed.", "thanks")),
        ("request", system("Under which name?", "request(name)", "inform(taskcomplete)")),
        (
            "notify_failure propose",
            system("None is free. Shall I try Reno?", "inform(result={})", "request(city)"),
        ),
        ("notify_success thank_you", system("Thanks, that went through.", "thanks(taskcomplete)")),
        ("", system("Glad to assist.", "inform(greeting=Glad to assist)")),
        ("affirm", RIDE_OPTIONS, user("Perfect!", "inform")),
        ("request", system("Your street, please?", "inform(pickup_location)")),
        ("offer inform", system("The Fig has a table.", "inform(restaurantname=The Fig)")),
        ("notify_success", system("Your table is confirmed.", "inform(taskcomplete)", "request(date)")),
        ("inform", user("Can I get a cab for two?", "request(taxi, numberofpeople=2)")),
        ("inform", user("I want a cafe in Reno.", "request(restaurantname, city=Reno)")),
        ("select", system("We have 4:00 and 5:00.", "request(starttime={4:00#5:00})")),
        ("request", system("For what day?", "request(date)", "multiple_choice(theater)")),
        ("select inform", system("Van $9, sedan $7.", "multiple_choice(mc_list={cost=$9}#{cost=$7})")),
        ("select", system("Which one suits you?", "confirm_question")),
        ("reqalts", system("Anything else?", "confirm_question")),
        ("propose", system("Would you like to see it?", "confirm_question")),
        ("expl-confirm", system("Two riders?", "confirm_question")),
        ("expl-confirm", user("That is today, right?", "confirm_question")),
        ("inform request", user("Is Moth on in Reno?", "confirm_question(city=Reno)")),
        ("inform", user("Can you reserve one?", "confirm_question")),
        ("negate", user("No, not today.", "confirm_answer")),
        ("inform affirm", user("The van.", "confirm_answer(car_type=van)")),
        ("hi", user("Heya", "greeting")),
        ("bye", system("Until next time.", "closing")),
        ("inform", user("Quill", "inform(personfullname=Quill)", "closing", "thanks")),
    ],
    "dstc2": [
        ("offer", FIG_OFFER),
        (
            "inform",
            FIG_OFFER,
            user("address", "request(addr)"),
            system("the fig is on elm road", "offer(name=the fig)", "inform(addr=elm road)"),
        ),
        (
            "inform",
            FIG_OFFER,
            user("what food", "request(food)"),
            system("the fig serves soup", "offer(name=the fig)", "inform(food=soup)"),
        ),
        (
            "offer inform",
            FIG_OFFER,
            user("another", "reqalts"),
            system("plum serves soup", "offer(name=plum)", "inform(food=soup)"),
        ),
        ("select", system("Should it be cheap , moderate , or expensive?", "request(pricerange)")),
        ("request", user("do they serve soup", "confirm(food=soup)")),
        ("expl-confirm", user("they serve soup right", "confirm(food=soup)")),
        ("repeat", FIG_OFFER, user("hm"), system("I can't hear you", "offer(name=the fig)")),
        ("offer", FIG_OFFER, user("what food", "request(food)"), system("plum is nice", "offer(name=plum)")),
        (
            "inform",
            FIG_OFFER,
            user("hm"),
            system("the fig is on elm road", "offer(name=the fig)", "inform(addr=elm road)"),
        ),
    ],
    "sgd": [
        ("request", system("On which day?", "REQUEST(date)")),
        ("expl-confirm", system("Is that for May 2nd?", "REQUEST(date=May 2nd)")),
        ("select", system("Jazz or opera?", "REQUEST(category=Jazz|Opera)")),
        ("select request", system("What kind? Jazz or opera, say?", "REQUEST(category=Jazz|Opera)")),
        ("offer inform", system("The Fig is in Reno.", "OFFER(restaurant_name=The Fig)", "OFFER(city=Reno)")),
        ("offer select", system("There is Moth or Kite.", "OFFER(movie_name=Moth|Kite)")),
        ("inform", system("Savings holds $12.", "OFFER(account_type=savings)", "OFFER(balance=$12)")),
        ("negate", user("No, I can manage.", "NEGATE", "THANK_YOU")),
        ("negate thank_you bye", user("No thanks, that is all.", "NEGATE", "THANK_YOU")),
        ("inform", user("Find me a bus there.", "SELECT", "INFORM_INTENT(intent=FindBus)")),
        ("offer", system("There is The Fig.", "OFFER(restaurant_name=The Fig)")),
        ("inform affirm", user("Moth, please.", "SELECT(movie_name=Moth)")),
        ("thank_you", user("Thanks for looking.", "SELECT")),
        ("thank_you", user("Thnks.", "THANK_YOU")),
    ],
    "frames": [
        (
            "affirm inform",
            system("Shall I book it?", "suggest(action=book)"),
            user("Yes please!", "inform(intent=book)"),
        ),
        ("affirm inform", TRIP_OFFER, user("Put me down for it.", "inform(intent=book)")),
        ("inform", user("I want a holiday.", "inform(intent=book)")),
        ("inform", TRIP_OFFER, user("Oh no! Try Bergen then.", "inform(dst_city=Bergen)")),
        ("thank_you", system("Booked.", "inform(action=book)"), user("Perfect, thanks!", "thankyou")),
        ("offer inform", system("I do have Oslo.", "suggest(dst_city=Oslo, id=3)")),
        ("expl-confirm", system("Just you?", "suggest(n_adults=1)")),
        ("select", system("Economy or business?", "suggest(seat=economy)", "suggest(seat=business)")),
        ("propose", system("Could you leave from elsewhere?", "suggest(or_city)")),
        ("request", TRIP_OFFER, user("And the other one?", "switch_frame(ref)")),
        ("notify_success bye", system("Booked. Have a lovely trip!", "inform(action=book)")),
        ("propose", system("Shall I book it?", "inform(action=book)")),
        ("request", system("For how long?", "request(max_duration)", "inform(read)")),
        ("propose", system("Shall I try another city?", "request(dst_city)")),
        ("request", TRIP_OFFER, user("Tell me its price.", "switch_frame(ref)", "request(price)")),
        ("affirm", TRIP_OFFER, user("ok", "switch_frame(ref)")),
        ("inform affirm", system("Which one?", "request(dst_city)"), user("Oslo.", "switch_frame(ref)")),
    ],
    "simjoint": [
        ("inform", user("get me a table in reno")),
        ("hi inform", user("hello , get me a table", "GREETING")),
        ("hi", user("hello .", "GREETING")),
        ("", system("which day ?", "REQUEST(date)"), user("a kite", "OTHER")),
        (
            "inform affirm",
            system("4 pm or 5 pm ?", "SELECT(time=4 pm)", "SELECT(time=5 pm)"),
            user("4 pm", "AFFIRM(time)"),
        ),
    ],
    "dailydialog": [
        ("affirm", user("That sounds great .", "commissive")),
        ("affirm inform", user("Sure , I'll carry it upstairs .", "commissive")),
        ("negate inform", user("I'd love to , but I can't come today .", "commissive")),
        ("inform", user("The blue one is in the shed .", "commissive")),
        ("thank_you bye", user("Thank you . Goodbye .", "inform")),
        ("inform", user("We won thanks to the goalkeeper .", "inform")),
        ("inform", user("I enjoy the walk to work .", "inform")),
        ("request inform", user("I grew up by the sea . Where did you live ?", "question")),
        ("propose", user("Why don't we take the ferry ?", "directive")),
        ("propose", user("Do you wanna come along ?", "directive")),
        ("request", user("Can I pay by card ?", "directive")),
        ("affirm", user("You are right .", "inform")),
        ("request", user("Could you tell me the time ?", "directive")),
        ("direct", user("Please close the gate .", "directive")),
        ("inform", user("The pool opens at nine .", "directive")),
        ("request", user("What is the matter ?", "inform")),
        ("propose", user("Shall we walk ?", "question")),
        ("inform", user("I'd like a pot of tea .", "directive")),
        ("inform", user("I need to return this kettle .", "directive")),
    ],
    "multiwoz": [
        ("thank_you bye", user("Thanks, goodbye.", "general-thank")),
        ("thank_you bye", user("That is all I need, thanks.", "general-thank")),
        ("thank_you inform", user("Thanks, that's all. I also need a train.", "Train-Inform")),
        ("thank_you bye", system("Thank you for calling. Goodbye.", "general-welcome", "general-bye")),
        ("welcome", system("You are welcome.", "general-welcome")),
        ("offer inform", system("The Fig is in the north.", "Hotel-Inform(name=The Fig, area=north)")),
        (
            "inform",
            user("Find The Fig.", "Hotel-Inform(name=fig)"),
            system("The Fig is in the north.", "Hotel-Inform(name=The Fig, area=north)"),
        ),
        ("offer inform", system("TR1 leaves at 9:00.", "Train-Inform(id=TR1, leave=9:00)")),
        ("inform", user("Its ID?", "Train-Request(id)"), system("It is TR1.", "Train-Inform(id=TR1)")),
        ("notify_success inform", system("A red van will collect you.", "Taxi-Inform(car=red van)")),
        (
            "notify_failure propose",
            system("None. Shall I try another area?", "Hotel-NoOffer", "Hotel-Request(area)"),
        ),
        ("request", user("Does it have a car park?", "Hotel-Inform(parking=yes)")),
        ("inform", user("The price does not matter.", "Hotel-Request(price)")),
        (
            "offer inform request",
            system("TR1 fits. How many seats?", "Train-Inform(id=TR1)", "Train-Request(people)"),
        ),
        ("offer inform", system("One leaves at 9:00.", "Train-Inform(leave=9:00)")),
        ("offer", system("How about The Fig?", "Hotel-Select(name=The Fig)")),
        ("offer", system("I suggest The Fig.", "Hotel-Recommend(name=The Fig)")),
        ("notify_success", system("Done, reference X1.", "Booking-NoBook(ref=X1)")),
        ("notify_success", system("I have booked it.", "Booking-Inform")),
        ("request", system("For how many?", "Train-OfferBook")),
        ("offer inform propose", system("TR1 fits. Shall I book it?", "Train-OfferBook(id=TR1)")),
        ("propose", system("Shall I try another day?", "general-reqmore")),
        ("offer", system("I suggest The Fig. Is that okay?", "Hotel-Recommend(name=The Fig)", "general-reqmore")),
    ],
    "star": [
        ("bye thank_you", system("Thanks, and goodbye.", "goodbye_1")),
        ("bye", system("Goodbye.", "goodbye_1")),
        ("offer inform", system("I found The Fig, in the north.", "hotel_provide_search_result")),
        ("inform propose", system("The Fig has a room. Shall I book it?", "hotel_ask_confirm_booking")),
        ("notify_success", system("The repair was successful!", "spaceship_inform_outcome")),
    ],
}


@pytest.mark.parametrize(
    ("source", "expected", "dialog"),
    [
        pytest.param(source, expected, dialog, id=f"{source}: {dialog[-1][1]}")
        for source, cases in CASES.items()
        for expected, *dialog in cases
    ],
)
def test_builtin_maps_describe_the_utterance(source, expected, dialog):
    act_map = ActMap.load(source)
    assert get_acts(act_map, dialog)[-1] == set(expected.split())
    detokenized = [(speaker, re.sub(r" ([,.!?])", r"\1", text), acts) for speaker, text, acts in dialog]
    assert get_acts(act_map, detokenized)[-1] == set(expected.split())
