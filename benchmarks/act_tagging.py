"""The act tagger's test F1 beside a TF-IDF baseline, and its F1 on each source that is left out of training."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import galaxy_data
import galaxy_model
from galaxy_data.corpus_format.card import format_markdown_table
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_model.data.labeled_turns import LabeledTurns, iterate_labeled_turns
from galaxy_model.data.turn_features import TurnFeatures
from galaxy_model.inference.metrics import ActScores


def load_turns(corpus: Corpus, split: str) -> LabeledTurns:
    return LabeledTurns.concatenate([turns for turns, _ in iterate_labeled_turns(corpus, split)])


def score_baseline(corpus: Corpus) -> tuple[float, float]:
    """A linear SVM per act, on the 1- and 2-grams of the turn and of the one before it, and the speaker."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=3, token_pattern=r"\w+|\?", sublinear_tf=True)
    turns, matrices = {split: load_turns(corpus, split) for split in ("train", "validation", "test")}, {}
    for split, split_turns in turns.items():
        texts = split_turns.dialogs.flatten().field("text").to_pylist()
        current = vectorizer.fit_transform(texts) if split == "train" else vectorizer.transform(texts)
        flags = TurnFeatures.from_dialogs(split_turns.dialogs)
        previous = current[np.arange(len(texts)) - 1].multiply(~flags.is_first_turn[:, None])
        matrices[split] = hstack([current, previous, flags.is_system[:, None].astype(float)]).tocsr()
    train, train_matrix = turns.pop("train"), matrices["train"]
    scores = {
        split: ActScores(np.zeros(held.labels.shape), held.labels, held.label_mask)
        for split, held in turns.items()
    }
    for act in np.flatnonzero((train.labels & train.label_mask).any(0)):
        rows = train.label_mask[:, act]
        model = LinearSVC(C=0.5, tol=1e-2).fit(train_matrix[rows], train.labels[rows, act])
        for split, split_scores in scores.items():
            split_scores.probabilities[:, act] = 1 / (1 + np.exp(-2 * model.decision_function(matrices[split])))
    thresholds = scores["validation"].find_act_thresholds()
    return scores["test"].compute_micro_f1(thresholds), scores["test"].compute_macro_f1(thresholds)


def compare_with_baseline(corpus: Corpus, directory: Path) -> None:
    start = time.perf_counter()
    galaxy_data.train(directory, task="acts", unida=corpus.directory, quiet=True)
    seconds, metrics = time.perf_counter() - start, galaxy_data.evaluate(directory)
    print(
        f"tagger: {metrics['micro_f1']:.4f} / {metrics['macro_f1']:.4f} "
        f"on {metrics['examples']:,} turns, {seconds:.0f} s"
    )
    print({name: round(scores["micro_f1"], 3) for name, scores in metrics["f1_by_source"].items()}, flush=True)
    start = time.perf_counter()
    micro_f1, macro_f1 = score_baseline(corpus)
    print(f"TF-IDF and a linear SVM: {micro_f1:.4f} / {macro_f1:.4f}, {time.perf_counter() - start:.0f} s")


def score_unseen_sources(corpus: Corpus, directory: Path, split: str, steps: int | None) -> None:
    turns, rows = load_turns(corpus, split), []
    for source in corpus.manifest.sources:
        settings = {"without_sources": [source]}
        galaxy_data.train(
            directory / source, task="acts", unida=corpus.directory, steps=steps, settings=settings, quiet=True
        )
        tagger = galaxy_model.load(directory / source)
        scores = ActScores(tagger.tag_column(turns.dialogs)[1], turns.labels, turns.label_mask)[
            turns.sources == source
        ]
        rows.append(
            [source, scores.compute_micro_f1(tagger.thresholds), scores.compute_macro_f1(tagger.thresholds)]
        )
    rows.append(["mean", *(statistics.mean(row[column] for row in rows) for column in (1, 2))])
    cells = ([name, f"{micro_f1:.3f}", f"{macro_f1:.3f}"] for name, micro_f1, macro_f1 in rows)
    print(format_markdown_table(["left out", "micro-F1", "macro-F1"], cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unida")
    parser.add_argument(
        "--unseen", choices=["validation", "test"], help="leave out each source, and score this split"
    )
    parser.add_argument("--steps", type=int, help="with --unseen; default: the tagger's")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if arguments.unseen:
            score_unseen_sources(Corpus.open(arguments.unida), Path(directory), arguments.unseen, arguments.steps)
        else:
            compare_with_baseline(Corpus.open(arguments.unida), Path(directory))


if __name__ == "__main__":
    main()
