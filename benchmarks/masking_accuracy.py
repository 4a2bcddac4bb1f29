"""How many personal details and look-alikes the masker and Presidio mask, on made-up, model-labelled sentences.

Each row of a sentence file has one `value` within its `text`. The kind `none` marks a look-alike.
"""

import argparse
import csv
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

from galaxy_data.cleaning.masking import mask_texts
from galaxy_data.cleaning.repair import repair_texts
from galaxy_data.config.cleaning import MaskingConfig

LOOK_ALIKE = "none"
type Sentence = dict[str, str]


def mask_with_galaxy_data(sentences: list[Sentence]) -> list[str]:
    texts, byte_classes = repair_texts(pa.array([sentence["text"] for sentence in sentences]))
    participants = pa.array([[sentence["participant"]] for sentence in sentences])
    dialog_offsets = np.arange(len(sentences) + 1)
    return mask_texts(
        texts, byte_classes, dialog_offsets, participants, MaskingConfig(), repair=True
    ).texts.to_pylist()


def mask_with_presidio(sentences: list[Sentence], python: str) -> list[str]:
    texts = json.dumps([sentence["text"] for sentence in sentences])
    command = [python, Path(__file__).with_name("presidio_job.py")]
    return json.loads(subprocess.run(command, input=texts, stdout=subprocess.PIPE, text=True, check=True).stdout)


def count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", re.sub(r"<[a-z]+>", " ", text)))


def is_masked(sentence: Sentence, masked_text: str) -> bool:
    """A look-alike is masked if any part of it is, and a detail only if all its words and numbers are."""
    if sentence["kind"] == LOOK_ALIKE:
        return sentence["value"] not in masked_text
    return not count_words(masked_text) - count_words(sentence["text"].replace(sentence["value"], " "))


def print_scores(system: str, sentences: list[Sentence], masked_texts: list[str]) -> None:
    totals, masked_counts = Counter(sentence["kind"] for sentence in sentences), Counter[str]()
    print(f"{system}:")
    for sentence, masked_text in zip(sentences, masked_texts, strict=True):
        masked = is_masked(sentence, masked_text)
        masked_counts[sentence["kind"]] += masked
        if masked == (sentence["kind"] == LOOK_ALIKE):
            print(f"  error ({sentence['kind']}): {masked_text}")
    print("  " + ", ".join(f"{kind} {masked_counts[kind]}/{total}" for kind, total in totals.items()))
    print(f"  details {masked_counts.total() - masked_counts[LOOK_ALIKE]}/{totals.total() - totals[LOOK_ALIKE]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="a file in masking_sentences/")
    parser.add_argument("--peer-python", help="has presidio-requirements.txt installed")
    args = parser.parse_args()
    with args.sentences.open(encoding="utf-8", newline="") as file:
        sentences = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    print_scores("galaxy-data", sentences, mask_with_galaxy_data(sentences))
    if args.peer_python:
        print_scores("Presidio", sentences, mask_with_presidio(sentences, args.peer_python))


if __name__ == "__main__":
    main()
