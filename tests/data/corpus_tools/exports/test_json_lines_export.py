import pytest
from exported_files import export_json_lines
from helpers import Built, chat, chats, texts

from galaxy_data.corpus_tools.exports import json_lines


@pytest.mark.parametrize("corpus", ["unida", "undial"])
def test_messages_start_with_the_user_and_end_with_the_assistant(samples, tmp_path, corpus):
    for record in export_json_lines(samples[corpus], "messages", tmp_path):
        roles = [message["role"] for message in record["messages"]]
        assert roles == ["user", "assistant"] * max(1, len(roles) // 2)


def test_messages_are_escaped_and_omit_a_final_user_turn(build, tmp_path):
    response = 'Say <marquee>this & "that" \\ now'
    built = build("mine", {"a.jsonl": chats([["Hello there.", response, "Bye."]])})
    expected = [chat("mine:0", ["Hello there.", response], source="mine")]
    assert export_json_lines(built.directory, "Messages", tmp_path / "export") == expected


def test_galaxy_records_have_the_context_response_and_acts(samples, tmp_path):
    row = Built(samples["unida"]).by_id["train/1_00000"]
    expected = {"src": texts(row)[:3], "tgt": texts(row)[3], "act_list": row["turns"][3]["acts"]}
    assert expected in export_json_lines(samples["unida"], "galaxy", tmp_path)


@pytest.mark.parametrize("export_format", ["messages", "galaxy"])
def test_records_are_equal_in_small_slices(samples, tmp_path, monkeypatch, export_format):
    expected = export_json_lines(samples["undial"], export_format, tmp_path / "whole")
    monkeypatch.setattr(json_lines, "_TEXT_BYTES_PER_SLICE", 1)
    assert export_json_lines(samples["undial"], export_format, tmp_path / "sliced") == expected
