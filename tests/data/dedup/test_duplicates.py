from helpers import Built, chat, dialog, lines, sentence, write_files

import galaxy_data

LONG_DIALOG = dialog("long", 8)
OTHER_DIALOG = dialog("other")
SMALL_PARTITIONS = {"partition_mb": 0.02}


def get_decisions(built):
    return {(reject["id"], reject["reason"], reject["duplicate_of"]) for reject in built.rejects}


def test_exact_duplicates_reference_the_kept_dialog(clean):
    built = clean([LONG_DIALOG, LONG_DIALOG, LONG_DIALOG])
    assert get_decisions(built) == {("logs:1", "duplicate", "logs:0"), ("logs:2", "duplicate", "logs:0")}


def test_near_duplicates_are_dropped_across_partitions(clean):
    originals = [dialog(number, 8) for number in range(200)]
    duplicates = [[turn.upper() for turn in turns] for turns in originals[:100]]
    duplicates += [[turns[0] + " if you please", *turns[1:]] for turns in originals[100:]]
    built = clean(originals + duplicates, **SMALL_PARTITIONS)
    assert built.dialogs == originals
    assert get_decisions(built) == {
        (f"logs:{index + 200}", "near_duplicate", f"logs:{index}") for index in range(200)
    }


def test_short_duplicates_are_dropped_and_different_answers_are_kept(clean):
    question = sentence("q", 40)
    built = clean([["Hi there!", "Hello."], ["hi there", "hello"], [question, "Yes."], [question, "No."]])
    assert get_decisions(built) == {("logs:1", "near_duplicate", "logs:0")}


def test_templated_dialogs_with_different_slot_values_are_kept(build):
    def make_booking(city):
        return {
            "dialogue": [
                f"{('customer', 'agent')[index % 2]}: {text}"
                for index, text in enumerate([*LONG_DIALOG, f"To {city}."])
            ]
        }

    files = {
        "train_data.json": lines(map(make_booking, ["Oslo", "Lima"])),
        "dev_data.json": lines([make_booking("Rome")]),
    }
    last_turns = {turns[-1] for turns in build("airdialogue", files).dialogs}
    assert last_turns == {"To Oslo.", "To Lima.", "To Rome."}


def test_duplicates_are_preferred_by_split_then_by_catalog_order(tmp_path):
    def make_metalwoz_file(*dialogs):
        return lines(
            {"id": str(index), "domain": "X", "turns": ["Hello.", *turns]} for index, turns in enumerate(dialogs)
        )

    def make_log_record(name, turns, split):
        record = chat(name, turns, split=split)
        record["messages"].insert(0, {"role": "assistant", "content": "Hello."})
        return record

    custom_logs = lines([make_log_record("a", LONG_DIALOG, "train"), make_log_record("b", OTHER_DIALOG, "test")])
    write_files(
        tmp_path, {"m/dialogues/X.txt": make_metalwoz_file(LONG_DIALOG, OTHER_DIALOG), "custom.jsonl": custom_logs}
    )
    sources = {"custom": tmp_path / "custom.jsonl", "metalwoz": tmp_path / "m"}
    galaxy_data.build_undial(tmp_path / "out", sources=sources, quiet=True)
    expected = {("custom:a", "duplicate", "metalwoz:0"), ("metalwoz:1", "duplicate", "custom:b")}
    assert get_decisions(Built(tmp_path / "out")) == expected


def test_repeated_ids_are_made_unique(build):
    built = build("logs", {"a.jsonl": lines(chat("same", dialog(number)) for number in range(3))})
    assert [(row_id[:5], len(row_id)) for row_id in built.by_id] == [("same", 4), ("same~", 21), ("same~", 21)]
