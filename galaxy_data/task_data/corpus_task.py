"""Task splits from any built corpus and a user's tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import msgspec
from msgspec.structs import replace

from galaxy_data.common.errors import GalaxyError
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.manifest import compute_fingerprint
from galaxy_data.corpus_format.reply_patterns import PLACEHOLDER_PATTERN
from galaxy_data.corpus_format.task_conversion import Row, convert_dialog
from galaxy_data.corpus_format.task_dialogs import GENERAL_DOMAIN, DatabaseTable, Goal, TaskDialog, TaskSplit
from galaxy_data.corpus_format.task_tables import Column, Table, dump_tables
from galaxy_data.corpus_format.task_text import normalize_dialog_id
from galaxy_data.task_data.column_roles import describe_table, get_unified_slot
from galaxy_data.task_data.derivation import DialogAnnotator
from galaxy_data.task_data.files import DatabaseFiles

_MAX_SAMPLED_DIALOGS = 5000
"""Column roles are inferred from a seeded sample of this many training dialogs."""
_MAX_DIALOGS = 200_000
_VALIDATION_STRIDE = 20


@dataclass(frozen=True)
class ColumnSummary:
    column: Column
    user_value_counts: Counter[str]
    """For each value, the number of dialogs whose state has it."""
    placeholder_count: int


@dataclass(frozen=True)
class TaskSummary:
    """What was taken from a corpus's train split, and what was derived."""

    dialog_count: int
    annotated_dialog_count: int
    """The dialogs whose states come from the corpus."""
    constrained_dialog_count: int
    columns: list[ColumnSummary]


class CorpusTaskReader:
    def __init__(self, corpus: Corpus, tables: Mapping[str, Table]) -> None:
        self.corpus, self.tables = corpus, tables
        self.database: dict[str, DatabaseTable] = dump_tables(tables)
        self.fingerprint = compute_fingerprint(
            [corpus.manifest.fingerprint, msgspec.json.encode(self.database).decode()]
        )
        self._annotator = DialogAnnotator(tables)
        self._annotated_ids: set[str] = set()
        self._slot_renames = {
            domain: {
                unified_slot: column.slot
                for column in table.columns.values()
                if (unified_slot := get_unified_slot(domain, column.header))
                not in (*table.columns, "choice", "reference")
            }
            for domain, table in tables.items()
        }

    @classmethod
    def from_files(cls, corpus: Corpus, files: DatabaseFiles) -> Self:
        """Read the tables in `files`, and infer their columns' roles from the train split of `corpus`."""
        # Importing the logs' readers makes pyarrow import pandas, which no other training needs.
        from galaxy_data.task_data.user_tables import read_user_tables

        user_tables = read_user_tables(files)
        if not (shards := corpus.manifest.select_shards("data", "train")):
            raise GalaxyError(f"--task-corpus {corpus.directory} has no train split")
        dialogs = list(map(convert_dialog, corpus.sample_rows(shards, _MAX_SAMPLED_DIALOGS).to_pylist()))
        annotated_domains = [{domain for turn in dialog.turns for domain in turn.state} for dialog in dialogs]
        state_domains = {turn.domains[-1] for dialog in dialogs for turn in dialog.turns}.union(*annotated_domains)
        is_fully_annotated = 2 * sum(map(bool, annotated_domains)) > len(dialogs)
        for domain, user_table in user_tables.items():
            if is_fully_annotated and domain not in state_domains:
                raise GalaxyError(
                    f"{user_table.path}: the corpus's states have no domain {domain!r}. Give one of "
                    f"{', '.join(sorted(state_domains - {GENERAL_DOMAIN}))} with --database DOMAIN=FILE"
                )
        return cls(
            corpus, {domain: describe_table(domain, table, dialogs) for domain, table in user_tables.items()}
        )

    def load_split(self, split: str) -> TaskSplit:
        """Without a validation split, every twentieth training dialog is held out to form one."""
        dialogs = self._training_dialogs[split] if split != "test" else self._convert_split(split)
        if not dialogs:
            raise GalaxyError(f"{self.corpus.directory} has no dialog with an agent's reply in its {split} split")
        return TaskSplit(dialogs, self.database, fingerprint=self.fingerprint)

    def summarize(self) -> TaskSummary:
        """Raise GalaxyError for a table of which no training reply names a row, since no bot could learn to."""
        dialogs, columns = self.load_split("train").dialogs, []
        for domain, table in self.tables.items():
            responses = (
                turn.response for dialog in dialogs for turn in dialog.turns if turn.domains[-1] == domain
            )
            placeholder_counts = Counter(chain.from_iterable(map(PLACEHOLDER_PATTERN.findall, responses)))
            if not placeholder_counts["name"]:
                raise GalaxyError(
                    f"no agent's reply in the train split of {self.corpus.directory} has a value of the column "
                    f"{table.columns['name'].header!r} of the {domain} table, "
                    f"such as {table.distinct_cells['name'][0]!r}. "
                    "Check the table, and with `galaxy-data inspect` that the agents are the `system` side"
                )
            pair_counts = Counter(
                pair
                for dialog in dialogs
                for pair in dict.fromkeys(
                    pair for turn in dialog.turns for pair in turn.state.get(domain, {}).items()
                )
            )
            for slot, column in table.columns.items():
                value_counts = Counter(
                    {value: count for (name, value), count in pair_counts.items() if name == slot}
                )
                columns.append(ColumnSummary(column, value_counts, placeholder_counts[slot]))
        return TaskSummary(
            len(dialogs),
            sum(dialog.id in self._annotated_ids for dialog in dialogs),
            sum(bool(dialog.goal) for dialog in dialogs),
            columns,
        )

    @cached_property
    def _training_dialogs(self) -> dict[str, list[TaskDialog]]:
        train, validation = self._convert_split("train"), self._convert_split("validation")
        if not validation and len(train) > 1:
            validation = train[::_VALIDATION_STRIDE]
            del train[::_VALIDATION_STRIDE]
        return {"train": train, "validation": validation}

    def _convert_split(self, split: str) -> list[TaskDialog]:
        if (row_count := self.corpus.manifest.splits.get(split, 0)) > _MAX_DIALOGS:
            raise GalaxyError(
                f"the {split} split of {self.corpus.directory} has {row_count:,} dialogs; a task takes at most "
                f"{_MAX_DIALOGS:,}, so build it with --max-dialogs"
            )
        dialogs: dict[str, TaskDialog] = {}
        for row in self._iterate_rows(split):
            dialog_id = normalize_dialog_id(row["id"])
            if dialog_id in dialogs:  # Prediction files ignore the letter case of ids.
                dialog_id += f"~{len(dialogs)}"
            if (dialog := self._convert_row(row | {"id": dialog_id})).turns:
                dialogs[dialog_id] = dialog
        return list(dialogs.values())

    def _iterate_rows(self, split: str) -> Iterator[Row]:
        for _, batch in self.corpus.iterate_all_batches(self.corpus.manifest.select_shards("data", split)):
            yield from batch.to_pylist()

    def _convert_row(self, row: Row) -> TaskDialog:
        """Use the row's states and the values of its system turns, and derive whichever of the two it lacks."""
        dialog = self._rename_slots(convert_dialog(row))
        has_states = any(turn.state for turn in dialog.turns)
        has_reply_values = any(
            slot["value"] for turn in row["turns"] if turn["speaker"] == "system" for slot in turn["slots"] or ()
        )
        if has_states:
            self._annotated_ids.add(dialog.id)
        if not (has_states and has_reply_values):
            for turn, derived in zip(dialog.turns, self._annotator.annotate_dialog(dialog).turns, strict=True):
                turn.acts = derived.acts
                if not has_states:
                    turn.state, turn.domains = derived.state, derived.domains
                if not has_reply_values:
                    turn.response = derived.response
        return replace(dialog, goal=self._derive_goals(dialog), is_benchmark=False)

    def _rename_slots(self, dialog: TaskDialog) -> TaskDialog:
        """Give annotated slots the names of their columns, such as `name` for the column that names a row."""
        for turn in dialog.turns:
            turn.state = {
                domain: {
                    self._slot_renames.get(domain, {}).get(slot, slot): value for slot, value in slots.items()
                }
                for domain, slots in turn.state.items()
            }
            for old_slot, slot in self._slot_renames.get(turn.domains[-1], {}).items():
                turn.response = turn.response.replace(f"[value_{old_slot}]", f"[value_{slot}]")
        return dialog

    def _derive_goals(self, dialog: TaskDialog) -> dict[str, Goal]:
        """For each table: the last constraints, and the detail columns that the agent gave."""
        goals = {}
        for domain, table in self.tables.items():
            turns = [turn for turn in dialog.turns if turn.domains[-1] == domain]
            if constraints := next((turn.state[domain] for turn in reversed(turns) if domain in turn.state), None):
                given_slots = {slot for turn in turns for slot in PLACEHOLDER_PATTERN.findall(turn.response)}
                goals[domain] = Goal(
                    constraints, [slot for slot in table.list_slots("detail") if slot in given_slots]
                )
        return goals


def list_act_coverage(corpus: Corpus) -> Sequence[str]:
    """Return the unified acts that every labeled source of `corpus` can give to a system turn."""
    coverages = [
        source.act_coverage.get("system", []) for source in corpus.manifest.sources.values() if source.act_coverage
    ]
    return sorted(set.intersection(*map(set, coverages))) if coverages else []
