"""The slots, spans and states that each source's reader stores."""

import json

import pytest
from helpers import describe_slots, get_states, texts

SPLIT_LISTS = {"valListFile.txt": "A.json", "testListFile.txt": "B.json"}


@pytest.mark.parametrize(
    "text", ["Well, it's 2 of us at Ann's Inn for 2 nights.", "Well , it 's 2 of us at Ann 's Inn for 2 nights ."]
)
def test_multiwoz_21_aligns_token_spans_in_raw_and_tokenized_text(build, text):
    user = {
        "text": text,
        "dialog_act": {"Hotel-Inform": [["Stay", "2"], ["Name", "Ann 's Inn"], ["Parking", "yes"]]},
        "span_info": [["Hotel-Inform", "Name", "Ann 's Inn", 8, 10], ["Hotel-Inform", "Stay", "2", 12, 12]],
    }
    metadata = {
        "hotel": {"semi": {"name": "ann's inn", "area": "not mentioned"}, "book": {"booked": [], "stay": "2"}},
        "train": {"semi": {"leaveAt": "09:00", "day": ""}, "book": {}},
    }
    system = {"text": "Which day ?", "dialog_act": {"Booking-Request": [["Day", "?"]]}, "metadata": metadata}
    row = build("multiwoz", {"data.json": {"C.json": {"log": [user, system]}}, **SPLIT_LISTS}).only
    assert texts(row)[0] == "Well, it's 2 of us at Ann's Inn for 2 nights."
    assert row["turns"][0]["slots"][0]["start"] == 36
    assert describe_slots(row) == [
        [
            ("inform", "hotel", "stay", "2", "2"),
            ("inform", "hotel", "name", "Ann 's Inn", "Ann's Inn"),
            ("inform", "hotel", "parking", "yes", None),
        ],
        [("request", "booking", "day", None, None)],
    ]
    expected_state = [("hotel", "name", "ann's inn"), ("hotel", "stay", "2"), ("train", "leave_at", "09:00")]
    assert get_states(row) == [expected_state, None]


def test_multiwoz_22_has_character_spans_and_value_variants(build):
    frames = [{"service": "hotel", "state": {"slot_values": {"hotel-bookpeople": ["2", "two"]}}}]
    turns = [
        {"turn_id": "0", "speaker": "USER", "utterance": "For  two.", "frames": frames},
        {"turn_id": "1", "speaker": "SYSTEM", "utterance": "Done.", "frames": []},
    ]
    acts = {
        "dialog_act": {"Hotel-Inform": [["bookpeople", "2"]]},
        "span_info": [["Hotel-Inform", "bookpeople", "2", 5, 8]],
    }
    files = {
        "train/dialogues_001.json": [{"dialogue_id": "A.json", "services": ["hotel"], "turns": turns}],
        "dialog_acts.json": {"A.json": {"0": acts}},
    }
    row = build("multiwoz", files).only
    assert describe_slots(row) == [[("inform", "hotel", "bookpeople", "2", "two")], None]
    assert get_states(row) == [[("hotel", "bookpeople", "2|two")], None]


def test_sgd_joins_spans_to_actions_and_carries_states_over(build):
    hotel_frame = {
        "service": "Hotels_2",
        "actions": [
            {"act": "INFORM", "slot": "rooms", "values": ["2"]},
            {"act": "INFORM", "slot": "date", "values": ["May 2"]},
        ],
        "slots": [{"slot": "date", "start": 8, "exclusive_end": 13}],
        "state": {"slot_values": {"date": ["May 2"]}},
    }
    bus_frame = {
        "service": "Buses_1",
        "slots": [{"slot": "to", "start": 3, "exclusive_end": 6}],
        "state": {"slot_values": {"to": ["Ely"]}},
    }
    system_frame = {"service": "Hotels_2", "actions": [{"act": "REQUEST", "slot": "city", "values": []}]}
    turns = [
        {"speaker": "USER", "utterance": "Two, on May 2.", "frames": [hotel_frame]},
        {"speaker": "SYSTEM", "utterance": "Where?", "frames": [system_frame]},
        {"speaker": "USER", "utterance": "To Ely by bus.", "frames": [bus_frame]},
    ]
    record = {"dialogue_id": "1", "services": ["Hotels_2", "Buses_1"], "turns": turns}
    row = build("sgd", {"train/dialogues_001.json": [record]}).only
    assert describe_slots(row) == [
        [("inform", "hotel", "rooms", "2", None), ("inform", "hotel", "date", "May 2", "May 2")],
        [("request", "hotel", "city", None, None)],
        [(None, "bus", "to", "Ely", "Ely")],
    ]
    assert get_states(row)[2] == [("hotel", "date", "May 2"), ("bus", "to", "Ely")]
    assert (row["domains"], json.loads(row["meta"])["native_domains"]) == (
        ["bus", "hotel"],
        ["Buses_1", "Hotels_2"],
    )


def test_simjoint_spans_follow_detokenization(build):
    spans = [{"slot": "movie", "start": 5, "exclusive_end": 9}]
    opening = {
        "user_utterance": {"text": "i ' d like , tom ' s barn .", "slots": spans},
        "user_acts": [{"type": "INFORM"}],
        "dialogue_state": [{"slot": "movie", "value": "tom ' s barn"}],
    }
    exchange = {
        "system_utterance": {"text": "when ?"},
        "system_acts": [{"type": "REQUEST", "slot": "date"}],
        "user_utterance": {"text": "bye ."},
        "user_acts": [{"type": "GOOD_BYE"}],
    }
    row = build("simjoint", {"sim-M/train.json": [{"dialogue_id": "movies_1", "turns": [opening, exchange]}]}).only
    assert texts(row) == ["i'd like, tom's barn.", "when?", "bye."]
    assert describe_slots(row) == [
        [("inform", "movie", "movie", "tom ' s barn", "tom's barn")],
        [("request", "movie", "date", None, None)],
        [],
    ]
    assert get_states(row) == [[("movie", "movie", "tom ' s barn")], None, None]


def test_dstc2_removes_markers_and_merges_around_a_silent_turn(build):
    def make_output(text, act, slots):
        return {"output": {"transcript": text, "dialog-acts": [{"act": act, "slots": slots}]}}

    log = [
        make_output("Hello , welcome .", "welcomemsg", []),
        make_output("Thai?", "expl-conf", [["food", "thai"]]),
    ]
    inform = {"act": "inform", "slots": [["area", "north"]]}
    label = [
        {"transcription": "sil", "semantics": {"json": []}, "goal-labels": {}},
        {"transcription": "noise in the north", "semantics": {"json": [inform]}, "goal-labels": {"area": "north"}},
    ]
    built = build(
        "dstc2",
        {"Mar13_S2A0/a/log.json": {"session-id": "a", "turns": log}, "Mar13_S2A0/a/label.json": {"turns": label}},
    )
    assert texts(built.only) == ["Hello, welcome. Thai?", "in the north"]
    assert describe_slots(built.only) == [
        [("expl-confirm", "restaurant", "food", "thai", "Thai")],
        [("inform", "restaurant", "area", "north", "north")],
    ]
    assert get_states(built.only) == [None, [("restaurant", "area", "north")]]
    assert built.reasons == {"sil": "empty"}


def test_frames_state_is_the_active_frame_without_negated_values(build):
    info = {
        "dst_city": [{"val": "Ely", "negated": True}, {"val": "Rye", "negated": False}],
        "wifi": [{"val": True}],
    }
    arguments = [
        {"key": "ref", "val": [{"frame": 1, "annotations": [{"key": "dst_city", "val": "Rye"}]}]},
        {"key": "wifi", "val": True},
        {"key": "id", "val": 2},
    ]
    frames = [{"frame_id": 1, "info": {}}, {"frame_id": 2, "info": info}]
    labels = {"acts": [{"name": "inform", "args": arguments}], "active_frame": 2, "frames": frames}
    turns = [
        {"author": "user", "text": ":smile: Rye, with wifi", "labels": labels},
        {"author": "wizard", "text": "One moment", "labels": labels | {"acts": []}},
    ]
    row = build("frames", {"frames.json": [{"id": "a", "turns": turns}]}).only
    expected = [("inform", "travel", "dst_city", "Rye", "Rye"), ("inform", "travel", "wifi", "true", None)]
    assert describe_slots(row) == [expected, []]
    assert get_states(row) == [[("travel", "dst_city", "Rye"), ("travel", "wifi", "true")], None]


def test_msr_e2e_expands_value_lists(build):
    rows = (
        "1\t1\tt\tuser\tOn 3\\/9, 2 of us\tinform(date=3\\/9;numberofpeople=2;kids=2)\n"
        "1\t2\tt\tagent\tVan or Cab, $9?\tmultiple_choice(car_type={Van#Cab};"
        "mc_list={cost=$9||wait=5}#{cost=$7})\n"
    )
    assert describe_slots(build("msr_e2e", {"taxi_all.tsv": rows}).only) == [
        [
            ("inform", "taxi", "date", "3/9", "3/9"),
            ("inform", "taxi", "numberofpeople", "2", None),
            ("inform", "taxi", "kids", "2", None),
        ],
        [
            ("select", "taxi", "car_type", "Van", "Van"),
            ("select", "taxi", "car_type", "Cab", "Cab"),
            ("select", "taxi", "cost", "$9", "$9"),
            ("select", "taxi", "wait", "5", None),
            ("select", "taxi", "cost", "$7", None),
        ],
    ]


def test_woz_has_slots_and_states_without_turn_acts(build):
    beliefs = [
        {"act": "inform", "slots": [["price range", "cheap"]]},
        {"act": "request", "slots": [["slot", "phone"]]},
    ]
    exchange = {
        "turn_idx": 1,
        "system_transcript": "Which area, for Thai food?",
        "system_acts": ["area", ["food", "thai"]],
        "transcript": "Cheap, and the number.",
        "turn_label": [["price range", "cheap"], ["request", "phone"]],
        "belief_state": beliefs,
    }
    row = build("woz", {"woz_train_en.json": [{"dialogue_idx": 1, "dialogue": [exchange]}]}).only
    assert describe_slots(row) == [
        [("request", "restaurant", "area", None, None), (None, "restaurant", "food", "thai", "Thai")],
        [
            ("inform", "restaurant", "price_range", "cheap", "Cheap"),
            ("request", "restaurant", "phone", None, None),
        ],
    ]
    assert get_states(row) == [None, [("restaurant", "price_range", "cheap")]]
    assert [turn["acts"] for turn in row["turns"]] == [None, None]


def test_taskmaster_spans_move_into_merged_turns(build):
    annotations = [{"name": "pizza_ordering.size.pizza.accept"}, {"name": "pizza_ordering.size.pizza"}]
    segment = {"start_index": 13, "end_index": 18, "text": "large", "annotations": annotations}
    utterances = [
        {"index": 0, "speaker": "USER", "text": "A pizza, please."},
        {"index": 1, "speaker": "USER", "text": "(deleted) A  large one.", "segments": [segment]},
        {"index": 2, "speaker": "ASSISTANT", "text": "It is on its way."},
    ]
    record = {"conversation_id": "a", "instruction_id": "pizza-ordering-1", "utterances": utterances}
    row = build("taskmaster1", {"self-dialogs.json": [record]}).only
    assert texts(row)[0] == "A pizza, please. A large one."
    assert describe_slots(row) == [[(None, "food_order", "size_pizza", "large", "large")], []]
