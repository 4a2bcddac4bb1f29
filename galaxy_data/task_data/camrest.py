"""CamRest676. A value that is one of the user's constraints is not delexicalized."""

from typing import Any

from galaxy_data.corpus_format.lexicon import CONTACT_PATTERNS, Lexicon, delexicalize_spans, make_pattern_finder
from galaxy_data.corpus_format.task_dialogs import TaskDialog, TaskSplit, TaskTurn
from galaxy_data.inputs.files import InputFile
from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers import camrest
from galaxy_data.readers.base import SourceRecord
from galaxy_data.task_data.files import read_table, require_file

FILES = r"CamRest(676|DB|OTGY)\.json"
_SLOTS = ("name", "address", "phone", "postcode", "food", "area", "pricerange")
_find_contact_spans = make_pattern_finder(CONTACT_PATTERNS)


class Act(SourceRecord):
    act: str
    slots: list[tuple[str, str]]


class UserUtterance(camrest.UserUtterance):
    slu: list[Act]


class SystemUtterance(camrest.SystemUtterance):
    DA: list[Any]


class Exchange(camrest.Exchange):
    usr: UserUtterance
    sys: SystemUtterance


class Record(camrest.Record):
    dial: list[Exchange]  # type: ignore[assignment]


class Ontology(SourceRecord):
    informable: dict[str, list[str]]


def read_task_split(input_reader: InputReader, files: list[InputFile], split: str) -> TaskSplit:
    dialog_file, ontology_file = require_file(files, "CamRest676.json"), require_file(files, "CamRestOTGY.json")
    records = input_reader.read_json(
        dialog_file, list[Record], camrest.read_without_license_header(input_reader, dialog_file)
    )
    ontology = input_reader.read_json(
        ontology_file, Ontology, camrest.read_without_license_header(input_reader, ontology_file)
    ).informable
    table = read_table(input_reader, require_file(files, "CamRestDB.json"))
    lexicon = Lexicon({row[slot]: slot for row in table for slot in _SLOTS if slot in row})

    def convert_exchange(exchange: Exchange) -> TaskTurn:
        pairs = [(act.act, *pair) for act in exchange.usr.slu for pair in act.slots]
        state = {slot: value for act, slot, value in pairs if act == "inform" and slot in ontology}
        text, constraint_keys = exchange.sys.sent, {Lexicon.compute_key(value) for value in state.values()}
        values = [
            span
            for span in lexicon.find_spans(text)
            if Lexicon.compute_key(text[span[0] : span[1]]) not in constraint_keys
        ]
        acts = [f"inform_{name}" for act, _, name in pairs if act == "request" and name in _SLOTS]
        acts += [f"request_{slot}" for slot in exchange.sys.DA if slot in _SLOTS]
        response = delexicalize_spans(text, [*_find_contact_spans(text), *values])
        domains = ["restaurant"]
        return TaskTurn(
            exchange.usr.transcript, text, response, {"restaurant": state} if state else {}, domains, acts
        )

    dialogs = [
        TaskDialog(str(record.dialogue_id), list(map(convert_exchange, record.dial)))
        for index, record in enumerate(records)
        if camrest.get_split_by_index(index, len(records)) == split
    ]
    return TaskSplit(
        dialogs, {"restaurant": table}, {value: slot for slot, values in ontology.items() for value in values}
    )
