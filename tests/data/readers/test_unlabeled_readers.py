"""The unlabeled releases in their full layouts, including the files that readers must ignore."""

import gzip
import json

from helpers import dialog, lines, speakers, tarred, texts, zipped


def make_conversation(name, key="conversation_id", speaker_names=("USER", "USER", "ASSISTANT")):
    utterances = zip(speaker_names, dialog(name), strict=False)
    return {
        key: name,
        "utterances": [{"index": n, "speaker": s, "text": t} for n, (s, t) in enumerate(utterances)],
    }


def test_taskmaster1_has_split_lists_for_self_dialogs_only(build):
    files = {
        "self-dialogs.json": [make_conversation("a"), make_conversation("b")],
        "woz-dialogs.json": [make_conversation("c")],
        "sample.json": make_conversation("a"),
        "ontology.json": {},
        "train-dev-test/train.csv": "a,\n",
        "train-dev-test/test.csv": "b,\n",
    }
    rows = build("taskmaster1", files).by_id
    assert (rows.keys(), rows["b"]["split"], speakers(rows["a"])) == ({"a", "b", "c"}, "test", "us")


def test_taskmaster2_and_3_skip_same_named_files_in_other_directories(build):
    second = build(
        "taskmaster2", {"data/music.json": [make_conversation("a")], "ontology/music.json": {"music": []}}
    )
    assert second.only["domains"] == ["music"]
    third = {
        "data/data_00.json": [make_conversation("a", speaker_names=("user", "assistant"))],
        "reward/data_00.json": [1],
    }
    assert speakers(build("taskmaster3", third).only) == "us"


def test_ccpe_reads_camel_case_keys(build):
    assert build("ccpe", {"data.json": [make_conversation("a", "conversationId")]}).only["id"] == "ccpe:a"


def test_woz_reads_english_only_and_has_no_empty_opening(build):
    exchanges = [
        {"turn_idx": 0, "system_transcript": "", "transcript": "Thai food."},
        {"turn_idx": 1, "system_transcript": "Which area?", "transcript": "North."},
    ]
    records = [{"dialogue_idx": 7, "dialogue": exchanges}]
    built = build("woz", {"woz_validate_en.json": records, "woz_validate_de.json": records})
    assert (built.only["split"], speakers(built.only), built.counts.read) == ("validation", "usu", 3)


def test_metalwoz_skips_the_multiwoz_in_its_test_download(build):
    def make_domain_file(name):
        return lines([{"id": name, "domain": "PETS", "turns": dialog(name)}])

    test = {
        "dstc8_metalwoz_heldout.zip": zipped({"dialogues/PETS.txt": make_domain_file("b"), "tasks.txt": "{}"}),
        "dstc8_multiwoz2.0.zip": zipped({"dialogues/hotel.txt": make_domain_file("c")}),
    }
    files = {
        "metalwoz-v1.zip": zipped({"dialogues/PETS.txt": make_domain_file("a")}),
        "metalwoz-test-v1.zip": zipped(test),
    }
    rows = build("metalwoz", files).by_id
    assert {name: row["split"] for name, row in rows.items()} == {"a": "train", "b": "test"}
    assert speakers(rows["a"]) == "susu"


def test_amazonqa_in_both_forms(build):
    long = "It fits well.\n\n\n\n It fits\n Read More\n well."
    single = repr({"asin": "B1", "question": "Is it 5\" or it's not?", "answer": long, "unixTime": 1})
    answers = [{"answerText": "Yes, it is.", "answererID": "A1"}, {"answerText": "Not at all."}]
    several = repr({"asin": "B2", "questions": [{"questionText": "Is it red?", "answers": answers}]})
    files = {
        "qa_Tools.json.gz": gzip.compress(single.encode()),
        "QA_Toys.json.gz": gzip.compress(several.encode()),
    }
    built = build("amazonqa", files)
    assert sorted(built.dialogs) == [
        ["Is it 5\" or it's not?", "It fits well."],
        ["Is it red?", "Not at all."],
        ["Is it red?", "Yes, it is."],
    ]


def test_amazonqa_runs_no_code_and_splits_by_product(build, tmp_path):
    records = [{"asin": f"B{n // 2}", "question": dialog(n)[0], "answer": dialog(n)[1]} for n in range(600)]
    code_line = f"open({str(tmp_path / 'ran')!r}, 'w')"
    built = build("amazonqa", {"qa_Tools.json": "\n".join([*map(repr, records), code_line])})
    assert not (tmp_path / "ran").exists()
    assert built.counts.dropped == {"malformed": 1}
    assert len({(row["meta"], row["split"]) for row in built.rows}) == 300
    assert list(built.manifest.splits) == ["train", "validation", "test"]


def test_chitchat_stores_no_sender(build):
    utterances = [("id-one", "Hi!"), ("id-one", "Write to ann@example.org"), ("id-two", "I will.")]
    record = {"messages": [[{"sender": sender, "text": text}] for sender, text in utterances], "prompt": "x"}
    built = build("chitchat", {"dataset.json": {"a": record}})
    assert built.dialogs == [["Hi! Write to <email>", "I will."]]
    assert "id-one" not in json.dumps(built.rows)


def test_personachat_reads_each_split_once(build):
    plain = "1 your persona: i ski.\n2 __SILENCE__\thi there\n3 do you ski ?\tyes i do\n1 hello\they\n"
    files = {
        "valid_self_original.txt": plain,
        "valid_both_revised.txt": plain.replace("yes i do", "yes i do\t\tno|maybe|yes i do"),
    }
    built = build("personachat", {"personachat.tgz": tarred(files)})
    assert built.dialogs == [["hi there", "do you ski?", "yes i do"], ["hello", "hey"]]
    assert speakers(built.rows[0]) == "sus"


def test_abcd_skips_actions_and_its_own_sample(build):
    record = {
        "convo_id": 4,
        "scenario": {"flow": "order_issue", "subflow": "status", "personal": {"phone": "555"}},
        "original": [["agent", "Hello."], ["action", "Pulled up."], ["customer", "A refund."]],
    }
    files = {
        "abcd_v1.1.json.gz": gzip.compress(json.dumps({"dev": [record]}).encode()),
        "abcd_sample.json": [record],
    }
    built = build("abcd", files)
    assert (built.only["split"], built.dialogs, built.counts.read) == ("validation", [["Hello.", "A refund."]], 2)
    assert json.loads(built.only["meta"]) == {"flow": "order_issue", "subflow": "status"}


def test_airdialogue_from_its_archive(build):
    data = lines([{"dialogue": ["customer: Leave at 10:30.", "agent: Done."]}, {"dialogue": []}])
    row = build("airdialogue", {"a.tar.gz": tarred({"x/dev_data.json": data, "x/dev_kb.json": "{}"})}).only
    assert (row["split"], texts(row)) == ("validation", ["Leave at 10:30.", "Done."])


def test_cmu_dog_keeps_a_repeated_chat_in_the_held_out_split(build):
    history = [{"uid": "user1", "text": "It is about a shark."}, {"uid": "user2", "text": "Is it good?"}]
    record = {"history": history, "whoSawDoc": ["user1"]}
    files = {f"Conversations/{split}/a.json": record for split in ("train", "test")} | {"WikiData/Jaws.json": {}}
    row = build("cmu_dog", files).only
    assert (row["id"], row["split"], speakers(row)) == ("cmu_dog:a", "test", "su")


def test_coqa_pairs_questions_with_answers(build):
    def make_entries(*utterances):
        return [{"turn_id": n, "input_text": text} for n, text in enumerate(utterances, 1)]

    record = {
        "id": "a",
        "source": "cnn",
        "story": "x",
        "questions": make_entries("Who?", "Why?"),
        "answers": make_entries("Ann", "rain"),
    }
    assert build("coqa", {"coqa-dev-v1.0.json": {"data": [record]}}).dialogs == [["Who?", "Ann", "Why?", "rain"]]
