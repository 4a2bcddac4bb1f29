import json
import shutil

import pytest
from helpers import write_files, zipped

from galaxy_data import GalaxyError
from galaxy_data.config.catalog import load_catalog
from galaxy_data.corpus_format.lexicon import delexicalize_spans
from galaxy_data.task_data.multiwoz_values import ValueFinder, locate_annotated_spans
from galaxy_data.task_data.store import load_task_split

MULTIWOZ = load_catalog()["multiwoz"].sample_directory


def load_turns(task, split, root=None):
    return [
        turn
        for dialog in load_task_split(task, split, root or load_catalog()[task].sample_directory).dialogs
        for turn in dialog.turns
    ]


@pytest.mark.parametrize(
    ("domain", "text", "expected"),
    [
        ("restaurant", "Copper Ladle is cheap: call 01223 000111.", "[name] is [pricerange]: call [phone]."),
        ("restaurant", "Held for 15 minutes under AB12CD34.", "Held for 15 minutes under [reference]."),
        (
            "hotel",
            "I have 3 guesthouses with 4 stars. Which one?",
            "I have [choice] [type] with [stars] stars. Which one?",
        ),
        (
            "train",
            "TR0001 leaves at 9:40 and arrives at 10:30.",
            "[id] leaves at [leave] and arrives at [arrive].",
        ),
        (
            "train",
            "It takes 50 minutes to Wexmoor for 4.40 pounds",
            "It takes [duration] to [destination] for [price]",
        ),
    ],
)
def test_values_are_found_without_spans(domain, text, expected):
    finder = ValueFinder(load_task_split("multiwoz", "test", MULTIWOZ).database)
    assert delexicalize_spans(text, finder.find_spans(text, domain, {}), prefix="") == expected


@pytest.mark.parametrize("text", ["Well , Ann 's Inn is in the east .", "Well, Ann's Inn is in the east."])
def test_spans_delexicalize_tokenized_and_raw_text(text):
    spans = [("Hotel-Inform", "Name", "Ann 's Inn", 2, 4), ("Hotel-Inform", "Area", "east", 8, 8)]
    assert "[value_name] is in the [value_area]" in delexicalize_spans(text, locate_annotated_spans(text, spans))


def test_multiwoz_from_its_archive(tmp_path):
    write_files(
        tmp_path, {"all.zip": zipped({f"MULTIWOZ2 2/{p.name}": p.read_bytes() for p in MULTIWOZ.iterdir()})}
    )
    offer, booking = load_turns("multiwoz", "train", tmp_path)[:2]
    assert (offer.acts, offer.domains, offer.booked) == (["offerbook", "recommend"], ["restaurant"], [])
    assert booking.state["restaurant"]["people"] == "4" and booking.booked == ["restaurant"]
    assert booking.response == "Done. Your reference is [value_reference]. Anything else?"


def test_only_the_spans_of_2_2_give_official_references(tmp_path):
    assert (
        load_task_split("multiwoz", "test", MULTIWOZ).references == "not official: from the database and patterns"
    )
    utterances = ["Hello.", "Try the Clockwork Museum.", "Thanks.", "Bye."]
    record = [
        {"turn_id": str(n), "speaker": ("USER", "SYSTEM")[n % 2], "utterance": text}
        for n, text in enumerate(utterances)
    ]
    spans = [["Attraction-Inform", "type", "museum", 18, 24], ["Attraction-Inform", "name", "x", 8, 24]]
    files = {
        "2.2/test/dialogues_001.json": [{"dialogue_id": "MADE0003.json", "services": [], "turns": record}],
        "2.2/dialog_acts.json": {"MADE0003.json": {"1": {"span_info": spans}}},
    }
    data = load_task_split("multiwoz", "test", write_files(shutil.copytree(MULTIWOZ, tmp_path / "in"), files))
    assert data.references == "official, from the spans of 2.2"
    assert [turn.reference for turn in data.dialogs[0].turns] == ["Try the [name].", "Bye."]


def test_invalid_release_error_names_the_file(tmp_path):
    root = shutil.copytree(MULTIWOZ, tmp_path / "in")
    records = json.loads((root / "data.json").read_bytes())
    del records["MADE0003.json"]["log"][1]["text"]
    with pytest.raises(GalaxyError, match=r"data.json: at MADE0003.*log\[1\]: .*text"):
        load_task_split("multiwoz", "test", write_files(root, {"data.json": records}))
    (root / "hotel_db.json").unlink()
    with pytest.raises(GalaxyError, match=r"hotel_db\.json is missing"):
        load_task_split("multiwoz", "test", root)


def test_user_constraints_are_not_delexicalized():
    assert load_turns("camrest", "test")[0].response == "[value_name] is cheap and well liked."
    (turn,) = load_turns("kvret", "test")
    assert turn.response == "Yes, it drops to [value_temperature] after midnight, with [value_weather_attribute]."
    assert turn.state == {"weather": {"location": "elmridge", "weather_attribute": "frost"}}


@pytest.mark.parametrize(
    "text",
    [
        "Their phone number is 01632960123. The postcode is cb99zz.",
        "Their phone number is 01632960123 . The postcode is cb99zz .",
    ],
)
def test_token_spans_fit_raw_and_tokenized_text(text):
    spans = [("Hotel-Inform", "Phone", "01632960123", 4, 4), ("Hotel-Inform", "Post", "cb99zz", 9, 9)]
    assert [(text[start:end], slot) for start, end, slot in locate_annotated_spans(text, spans)] == [
        ("01632960123", "phone"),
        ("cb99zz", "postcode"),
    ]
