"""A conversation with a fine-tuned run, whose replies are filled from its database and checked against it."""

import re
from dataclasses import dataclass, replace

from galaxy_data.corpus_format.task_dialogs import GENERAL_DOMAIN, DatabaseTable, DialogState
from galaxy_model.dialog.discussion import Discussion
from galaxy_model.dialog.grounding import ReplyGrounder, fill_without_table
from galaxy_model.dialog.sentences import Sentence
from galaxy_model.dialog.target_codec import Exchange
from galaxy_model.inference.responder import Responder

_TWELVE_HOUR_TIME = re.compile(r"(?i)(?<![\w:.])(0?[1-9]|1[0-2])(?:[:.]([0-5]\d))? ?([ap])(?:m\b|\.m\b\.?)")


@dataclass(frozen=True)
class Reply:
    text: str
    state: DialogState
    matches: DatabaseTable
    acts: list[str]

    def __str__(self) -> str:
        return self.text


class Chat:
    def __init__(self, responder: Responder) -> None:
        self._responder, self._database = responder, responder.codec.database
        self._matchers = self._database.table_matchers
        self.reset()

    def reset(self) -> None:
        self._history: list[Exchange] = []
        self._discussions = {domain: Discussion(matcher) for domain, matcher in self._matchers.items()}
        # The table that a turn without a domain of its own is about.
        self._latest_domain = next(iter(self._matchers)) if len(self._matchers) == 1 else GENERAL_DOMAIN

    def reply(self, text: str) -> Reply:
        # The model copies times verbatim, and a benchmark's database uses the 24-hour clock.
        has_24_hour_times = self._database.tables and self._database.is_benchmark
        request = Exchange(convert_to_24_hour_times(text) if has_24_hour_times else text)
        (exchange,) = self._responder.respond([self._history], [request])
        domain = self._latest_domain if exchange.domain == GENERAL_DOMAIN else exchange.domain
        matches: DatabaseTable = []
        if domain in self._discussions:
            self._latest_domain = domain
            sentences, matches = self._ground_reply(replace(exchange, domain=domain))
        elif domain == GENERAL_DOMAIN and self._matchers and "[value_" in exchange.response:
            sentences = [Sentence("what are you looking for?")]
        else:
            sentences = fill_without_table(exchange)
        # The model must see what the user saw: after "which one?" nothing has been booked yet.
        self._history.append(replace(exchange, response=" ".join(sentence.template for sentence in sentences)))
        return Reply(" ".join(map(Sentence.format, sentences)), exchange.state, matches, list(exchange.acts))

    def _ground_reply(self, exchange: Exchange) -> tuple[list[Sentence], DatabaseTable]:
        """Return the sentences of the reply, and the matching rows with those under discussion first."""
        discussion, constraints = self._discussions[exchange.domain], exchange.state.get(exchange.domain, {})
        matches = self._database.find_rows(exchange.domain, constraints)
        if exchange.domain == "train" and self._database.is_benchmark:
            # The train nearest to the requested time comes first, and one that arrives after midnight last.
            matches.sort(key=lambda row: row.get("leave", ""), reverse="arrive" in constraints)
            matches.sort(key=lambda row: row.get("arrive", "") < row.get("leave", ""))
        matches = discussion.add_user_turn(exchange.user, constraints, matches)
        sentences = ReplyGrounder(exchange, matches, discussion).ground()
        named_rows = {id(row): row for sentence in sentences for row in sentence.named_rows}
        discussion.add_reply(list(named_rows.values()))
        return sentences, sorted(matches, key=lambda row: row not in discussion.subjects)


def convert_to_24_hour_times(text: str) -> str:
    return _TWELVE_HOUR_TIME.sub(
        lambda match: f"{int(match[1]) % 12 + 12 * (match[3] in 'pP'):02}:{match[2] or '00'}", text
    )
