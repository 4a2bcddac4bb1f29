"""Format details of the eight labeled releases."""

import pytest
from helpers import acts, native_acts, speakers, tarred, texts, zipped

from galaxy_data import GalaxyError

SPLIT_LISTS = {"valListFile.txt": "SNG2.json\nABSENT.json\n", "testListFile.txt": "SNG3.json\n"}


def make_multiwoz_record(name, **system):
    log = [{"text": f"A room for {name}, please.", "metadata": {}}, {"text": f"Where, {name}?", **system}]
    return {"goal": {"hotel": {"info": {}}, "taxi": {}, "message": ["x"], "topic": {"a": 1}}, "log": log}


def test_multiwoz_21_takes_splits_domains_and_acts(build):
    request = {"Hotel-Request": [["Area", "?"]], "Hotel-Inform": [["Area", "east"], ["none", "none"]]}
    data = {
        "SNG1.json": make_multiwoz_record(
            "Ann", dialog_act=request, span_info=[["Hotel-Inform", "Area", "east", 3, 1]]
        ),
        "SNG2.json": make_multiwoz_record("Bo", dialog_act={}),
        "SNG3.json": make_multiwoz_record("Cy"),
    }
    rows = build("multiwoz", {"data.json": data, "taxi_db.json": "[not json", **SPLIT_LISTS}).by_id
    assert [rows[name]["split"] for name in ("SNG1", "SNG2", "SNG3")] == ["train", "validation", "test"]
    assert rows["SNG1"]["domains"] == ["hotel"]
    assert native_acts(rows["SNG1"]) == [None, ["Hotel-Request(area)", "Hotel-Inform(area=east)"]]
    assert set(acts(rows["SNG1"])[1]) == {"request", "inform"}
    assert acts(rows["SNG2"]) == acts(rows["SNG3"]) == [None, None]


def test_multiwoz_20_reads_acts_from_a_separate_one_based_file(build):
    record = make_multiwoz_record("Ann")
    record["log"] += [{"text": text} for text in ("East.", "Shall I book?", "No.", "Fine.", "Bye.", "Bye now.")]
    files = {
        "data.json": {"SNG1.json": record},
        "dialogue_acts.json": {"SNG1": {"1": "No Annotation", "2": {"Booking-Inform": [["none", "none"]]}}},
        **{name.replace(".txt", ".json"): text for name, text in SPLIT_LISTS.items()},
    }
    archive = zipped({f"MULTIWOZ2 2/{name}": content for name, content in files.items()})
    row = build("multiwoz", {"MultiWOZ_2.0.zip": archive}).only
    assert acts(row) == [None, None, None, ["propose"], None, None, None, None]


def test_multiwoz_22_takes_splits_from_directories(build):
    turns = [
        {"turn_id": "0", "speaker": "USER", "utterance": "I was robbed.", "frames": []},
        {"turn_id": "1", "speaker": "SYSTEM", "utterance": "Call 555.", "frames": []},
    ]
    files = {
        "dev/dialogues_001.json": [{"dialogue_id": "SNG9.json", "services": [], "turns": turns}],
        "dialog_acts.json": {"SNG9.json": {"1": {"dialog_act": {"Police-Inform": [["phone", "555"]]}}}},
        "schema.json": [],
    }
    row = build("multiwoz", files).only
    assert (row["id"], row["split"], row["domains"]) == ("multiwoz:SNG9", "validation", ["police"])
    assert acts(row) == [None, ["inform"]]


@pytest.mark.parametrize(("text", "act"), [("Have a great trip.", "bye"), ("Hello, how can I help?", "hi")])
def test_multiwoz_greet_maps_to_hi_or_bye_by_text(build, text, act):
    record = make_multiwoz_record("Ann", dialog_act={"general-greet": [["none", "none"]]}, text=text)
    assert acts(build("multiwoz", {"data.json": {"SNG1": record}, **SPLIT_LISTS}).only)[1] == [act]


@pytest.mark.parametrize("lists", [{}, {"valListFile.txt": "A.json"}, SPLIT_LISTS | {"testListFile.txt": ""}])
def test_multiwoz_needs_its_split_lists(build, lists):
    with pytest.raises(GalaxyError, match=r"multiwoz: .*split list"):
        build("multiwoz", {"data.json": {"SNG1.json": make_multiwoz_record("Ann")}, **lists})


def make_frames_turn(author, text, *labels):
    act_records = [{"name": name, "args": arguments} for name, arguments in labels]
    return {"author": author, "text": text, "labels": {"acts": act_records}, "db": {"result": []}}


def test_frames_removes_emoji_codes_and_formats_arguments(build):
    values = [{"key": "n", "val": 2}, {"key": "ref", "val": [{"frame": 1}]}, {"key": "spa"}]
    turns = [
        make_frames_turn("user", " Sun &amp; sea\nfor two :smile: at 10:30:00\t", ("inform", values)),
        make_frames_turn("wizard", "Shall I book?", ("suggest", [{"key": "action", "val": "book"}])),
        make_frames_turn("user", ":thumbsup:"),
        make_frames_turn("wizard", "Booked.", *[("inform", [{"key": "action", "val": "book"}])] * 2),
    ]
    records = [{"id": "a", "turns": turns}, {"id": "alone", "turns": [make_frames_turn("user", "Anyone?")]}]
    built = build("frames", {"frames.json": records})
    assert texts(built.only)[::2] == ["Sun & sea for two at 10:30:00", ":thumbsup:"]
    assert native_acts(built.only)[0] == ["inform(n=2, ref, spa)"]
    assert acts(built.only) == [["inform"], ["propose"], [], ["notify_success"]]
    assert built.reasons == {"Anyone?": "unpaired"}


def test_msr_e2e_repairs_text_and_sorts_messages(build):
    header = "session.ID\tMessage.ID\tMessage.Timestamp\tMessage.From\tMessage.Text\t"
    movie = (
        f"\ufeff{header}Dialog-Acts\t\n"
        "1\t1\tt\tuser\t It\\r\\nisnâ€™t on 3\\/9? \trequest(date)\t\tDeny()\n"
        "1\t2\tt\tagent\tNone (sorry).\tinform(result={};note=(a)||{b#c})\n"
        "1\t2\tt\tagent\t\tclosing()\n"
        "1\t3\tt\tuser\tpro_2016-id"
    )
    taxi = (
        f"{header}Annotation_Result\n"
        '1\t10\tt\tagent\t"It is ""done"", thanks."\tinform(taskcomplete) thanks()\n'
        "1\t9\tt\tuser\tA cab.\trequest(taxi)\n"
        "1\t8\tt\tuser\tHi.\tgreeting()\n"
    )
    built = build("msr_e2e", {"data/movie_all.tsv": movie, "data/taxi_all.tsv": taxi})
    movie, taxi = built.by_id["movie/1"], built.by_id["taxi/1"]
    assert texts(movie) == ["It isn’t on 3/9?", "None (sorry).", "pro_2016-id"]
    assert [labels and set(labels) for labels in acts(movie)] == [{"request", "negate"}, {"notify_failure"}, None]
    assert texts(taxi) == ["Hi. A cab.", 'It is "done", thanks.']
    assert list(map(set, acts(taxi))) == [{"hi", "inform"}, {"notify_success", "thank_you"}]
    assert taxi["turns"][0]["source_turns"] == ["8", "9"]
    assert (built.counts.read, built.counts.dropped) == (7, {"empty": 1})


def make_sgd_record(city, *user_frames, last="Goodbye."):
    offers = [{"act": "OFFER", "slot": slot, "values": [city]} for slot in ("city", "name")]
    turns = [
        {"speaker": "USER", "utterance": f" Flights to\n{city}?", "frames": list(user_frames)},
        {"speaker": "SYSTEM", "utterance": f"One to {city}.", "frames": [{"actions": offers}]},
        {"speaker": "USER", "utterance": "No, thanks.", "frames": list(user_frames)},
        {"speaker": "SYSTEM", "utterance": last, "frames": [{"actions": [{"act": "GOODBYE"}]}]},
    ]
    return [{"dialogue_id": "1_00000", "services": ["Flights_1"], "turns": turns}]


def test_sgd_in_both_releases(build):
    frames = [{"actions": [{"act": "NEGATE"}]}, {"actions": [{"act": "THANK_YOU"}]}]
    files = {
        "train/dialogues_001.json": make_sgd_record("Oslo", *frames),
        "test/dialogues_007.json": make_sgd_record("Lima", {"slots": []}, last=""),
        "train/schema.json": [{"service_name": "Flights_1"}],
        "sgd_x/data/v1/train/dialogues_001.json": make_sgd_record("Rome"),
    }
    rows = build("sgd", files).by_id
    assert rows.keys() == {"train/1_00000", "test/1_00000"}
    assert texts(rows["train/1_00000"])[0] == "Flights to Oslo?"
    assert set(acts(rows["train/1_00000"])[2]) == {"negate", "thank_you"}
    assert acts(rows["test/1_00000"]) == [None, ["inform", "offer"], None]


def make_dstc2_call(directory, utterance_text):
    system = [("Welcome.", "welcomemsg", []), ("There are  places. Where?", "request", [["slot", "area"]])]
    log = [
        {"output": {"transcript": t, "dialog-acts": [{"act": a, "slots": s}], "aborted": True}}
        for t, a, s in system
    ]
    label = [
        {"transcription": "um", "semantics": {"json": []}},
        {"transcription": utterance_text, "semantics": {"json": [{"act": "inform", "slots": [["count", 3]]}]}},
    ]
    return {
        f"data/{directory}/log.json": {"session-id": directory.partition("/")[2], "turns": log},
        f"data/{directory}/label.json": {"turns": label},
    }


def test_dstc2_from_its_two_archives(build):
    lists = {"config/dstc2_train.flist": "Mar13_S0A0/a\n", "config/dstc2_dev.flist": "Mar13_S0A0/b\n"}
    files = {
        "dstc2_traindev.tar.gz": tarred(
            make_dstc2_call("Mar13_S0A0/a", "north") | make_dstc2_call("Mar13_S0A0/b", "south") | lists
        ),
        "dstc2_test.tar.gz": tarred(make_dstc2_call("Mar13_S2A1/c", "east")),
    }
    rows = build("dstc2", files).by_id
    assert [rows[name]["split"] for name in "abc"] == ["train", "validation", "test"]
    assert speakers(rows["a"]) == "susu"
    assert native_acts(rows["a"]) == [["welcomemsg"], [], ["request(area)"], ["inform(count=3)"]]
    assert acts(rows["a"])[1] == []


def test_dstc2_never_guesses_a_split(build):
    with pytest.raises(GalaxyError, match="has no split"):
        build("dstc2", make_dstc2_call("Mar13_S0A0/a", "north"))


def test_simjoint_keeps_the_held_out_duplicate(build):
    turns = [
        {"user_utterance": {"text": "two tickets ."}, "user_acts": [], "user_intents": ["BUY"]},
        {
            "system_utterance": {"text": "when ?"},
            "system_acts": [{"type": "REQUEST", "slot": "date"}, {"type": "REQUEST", "slot": "time"}],
            "user_utterance": {"text": "i don ' t know ."},
            "user_acts": [{"type": "OTHER"}],
        },
    ]
    files = {
        "sim-M/train.json": [{"dialogue_id": "movies_1", "turns": turns}],
        "sim-M/test.json": [{"dialogue_id": "movies_2", "turns": turns}],
        "sim-GEN/train.json": [{"another": "corpus"}],
    }
    built = build("simjoint", files)
    assert (built.only["id"], built.only["split"], speakers(built.only)) == ("simjoint:movies_2", "test", "usu")
    assert acts(built.only) == [["inform"], ["request"], []]
    assert {(reject["reason"], reject["duplicate_of"]) for reject in built.rejects} == {
        ("duplicate", "simjoint:movies_2")
    }


def test_star_reads_only_utterance_events(build):
    def make_event(agent, action, text=None, label=None):
        return {"Agent": agent, "Action": action} | ({"Text": text, "ActionLabel": label} if text else {})

    events = [
        make_event("UserGuide", "instruct", "Be rude."),
        make_event("User", "utter", "Hello"),
        make_event("User", "utter", "A ride."),
        make_event("Wizard", "request_suggestions", "name?"),
        make_event("Wizard", "pick_suggestion", "Your\nname?", "ask_name"),
        make_event("KnowledgeBase", "return_item"),
        make_event("User", "utter", "Ann"),
        make_event("Wizard", "pick_suggestion", "Nice name.", "custom"),
    ]
    files = {
        "dialogues/1.json": {
            "DialogueID": 1,
            "CompletionLevel": "DisconnectDuringQuestionnaire",
            "Events": events,
        },
        "dialogues/2.json": {"DialogueID": 2, "CompletionLevel": "Complete", "Events": []},
        "tasks/ride/responses.json": {"ask_name": "Name?"},
    }
    built = build("star", files)
    assert texts(built.only) == ["Hello A ride.", "Your name?", "Ann", "Nice name."]
    assert acts(built.only) == [None, ["request"], None, None]
    assert built.manifest.sources["star"].dialogs.read == 2
    assert built.manifest.sources["star"].act_coverage["user"] == []


def make_dailydialog_files(split, text, labels):
    return {f"{split}/dialogues_{split}.txt": text + "\n", f"{split}/dialogues_act_{split}.txt": labels + " \n"}


def test_dailydialog_from_zips_inside_the_download(build):
    inner = zipped(
        make_dailydialog_files("test", "I ’ m in Oslo.Here it snows 。 __eou__ Really ? __eou__", "1 2")
    )
    unsplit_files = {"dialogues_text.txt": "Again . __eou__ Yes . __eou__\n", "dialogues_act.txt": "1 1 \n"}
    row = build("dailydialog", {"download.zip": zipped({"test.zip": inner, **unsplit_files})}).only
    assert (row["split"], texts(row)) == ("test", ["I'm in Oslo. Here it snows.", "Really?"])
    assert native_acts(row) == [["inform"], ["question"]]


def test_dailydialog_editions_agree_on_the_split_turn(build):
    text = "A lamp ? __eou__ I want one here as well . {}It is dark . __eou__ Buy it . __eou__"
    rows = [
        build("dailydialog", make_dailydialog_files("train", text.format(separator), "2 1 3")).only
        for separator in ("", "__eou__ ")
    ]
    assert (texts(rows[0]), acts(rows[0])) == (texts(rows[1]), acts(rows[1]))


def test_labeled_dialogs_skip_the_noise_filters(build):
    utterances = ["See http://example.org, no no no.", "Das ist wirklich ein sehr schönes altes Haus, shit."]
    built = build("dailydialog", make_dailydialog_files("train", " __eou__ ".join([*utterances, ""]), "1 1"))
    assert built.dialogs == [utterances]


@pytest.mark.parametrize(
    ("source", "files", "message"),
    [
        (
            "frames",
            {"frames.json": [{"id": "a", "turns": [{"author": "user"}]}]},
            r"frames.json: at \[0\].turns\[0\]: .*text",
        ),
        ("frames", {"frames.json": '[{"id": "a", "tu'}, "frames.json: .*line 1"),
        ("frames", {"other.json": []}, "expected frames.json"),
        (
            "frames",
            {"frames.json": [{"id": "a", "turns": [make_frames_turn("user", "x", ("sing", []))]}]},
            "dialog a, turn 0: .*'sing'",
        ),
        ("msr_e2e", {"taxi_all.tsv": "1\t1\tt\tcat\thello\n"}, "taxi_all.tsv: line 1"),
        ("dailydialog", make_dailydialog_files("train", "A __eou__ B __eou__", "1 7"), "line 1"),
        ("dailydialog", {"dialogues_train.txt": "A __eou__ B __eou__"}, "dialogues_act_train.txt"),
        ("sgd", {"dialogues_001.json": make_sgd_record("Oslo")}, "cannot infer the split"),
    ],
)
def test_invalid_file_error_names_source_and_location(build, source, files, message):
    with pytest.raises(GalaxyError, match=f"^{source}: .*{message}"):
        build(source, files)
