"""AmazonQA: one Python literal per line, with one answer or several. Each answer makes a two-turn dialog."""

import ast
import hashlib
import warnings
from collections.abc import Iterator

import msgspec

from galaxy_data.inputs.input_reader import InputReader
from galaxy_data.readers.base import (
    Dialog,
    Reader,
    ReadJob,
    SourceRecord,
    alternate_speakers,
    encode_meta,
    join_surrogates,
    number_utterances,
)


class SingleAnswer(SourceRecord):
    asin: str
    question: str
    answer: str


class Answer(SourceRecord):
    answerText: str


class Question(SourceRecord):
    questionText: str
    answers: list[Answer]


class Product(SourceRecord):
    asin: str
    questions: list[Question]


def read_dialogs(input_reader: InputReader, job: ReadJob) -> Iterator[Dialog]:
    domains = [job.file.stem.lower().removeprefix("qa_")]
    with warnings.catch_warnings(action="ignore"):  # Python warns of Python 2's escapes.
        for lines in input_reader.iterate_records(job.file, job.span, _parse_line):
            for product, pairs in lines:
                meta = encode_meta(product=product)
                for pair in pairs:
                    texts = [_remove_scraping_artifacts(text) for text in pair]
                    # A pair has no id of its own, and its line number would change with the edition.
                    digest = hashlib.blake2b("\n".join(texts).encode(), digest_size=6).hexdigest()
                    yield Dialog(
                        f"{product}/{digest}",
                        None,
                        number_utterances(alternate_speakers(texts)),
                        domains,
                        meta,
                        product,
                    )


def _parse_line(line: bytes) -> tuple[str, list[tuple[str, str]]]:
    try:
        record = msgspec.json.decode(line) if line.startswith(b'{"') else ast.literal_eval(line.decode())
    except (SyntaxError, TypeError, MemoryError) as error:
        raise ValueError(f"not a Python literal: {error}") from None
    if isinstance(record, dict) and "questions" in record:
        product = Product.model_validate(record)
        pairs = [
            (question.questionText, answer.answerText)
            for question in product.questions
            for answer in question.answers
        ]
        return product.asin, pairs
    record_with_answer = SingleAnswer.model_validate(record)
    return record_with_answer.asin, [(record_with_answer.question, record_with_answer.answer)]


def _remove_scraping_artifacts(text: str) -> str:
    """Keep the full text: a long one is followed by two fragments around its "Read More" link."""
    full_text, _, remainder = text.partition("\n\n\n\n")
    return join_surrogates(full_text if "Read More" in remainder else text)


READER = Reader(
    files=r"qa_[^/]+\.json",
    expected_files="qa_<Category>.json.gz or QA_<Category>.json.gz",
    read=read_dialogs,
    detokenize="punctuation",
    is_line_delimited=lambda _: True,
)
