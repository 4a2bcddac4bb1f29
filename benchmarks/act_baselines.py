"""Next-act F1 of a TF-IDF logistic regression on the last two turns, and of the most frequent acts."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from galaxy_data.corpus_format.acts import ACTS
from galaxy_data.corpus_format.corpus import Corpus
from galaxy_data.corpus_format.turns import select_response_turns
from galaxy_model.inference.metrics import ActScores


def iterate_labeled_turns(corpus: Corpus, split: str) -> Iterator[tuple[str, str, list[bool], list[bool]]]:
    """For each turn that `evaluate` scores, yield the two preceding texts, the act labels and the label mask."""
    for shard in corpus.manifest.select_shards("data", split):
        source = corpus.manifest.sources[shard.source]
        for turns in corpus.read_shard(shard)["turns"].to_pylist():
            padded_texts = ["", *(turn["text"] for turn in turns)]
            is_system = np.array([turn["speaker"] == "system" for turn in turns])
            for index in np.flatnonzero(select_response_turns(np.arange(len(turns)), is_system, source.peers)):
                if (acts := turns[index]["acts"]) is not None:
                    labels = [act_id in acts for act_id in range(len(ACTS))]
                    label_mask = [act in source.act_coverage[turns[index]["speaker"]] for act in ACTS]
                    yield padded_texts[index - 1], padded_texts[index], labels, label_mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unida")
    corpus = Corpus.open(parser.parse_args().unida)
    vectorizers = [TfidfVectorizer(ngram_range=(1, 2), min_df=2, token_pattern=r"\w+|\?") for _ in range(2)]
    features, labels, label_masks = {}, {}, {}
    for split in ("train", "validation", "test"):
        *text_columns, label_rows, mask_rows = zip(*iterate_labeled_turns(corpus, split), strict=True)
        matrices = [
            vectorizer.fit_transform(texts) if split == "train" else vectorizer.transform(texts)
            for vectorizer, texts in zip(vectorizers, text_columns, strict=True)
        ]
        features[split] = hstack(matrices).tocsr()
        labels[split], label_masks[split] = np.array(label_rows), np.array(mask_rows)

    train_features, train_labels, train_mask = features.pop("train"), labels.pop("train"), label_masks.pop("train")
    act_frequencies = (train_labels & train_mask).sum(0) / train_mask.sum(0).clip(1)
    regression_probabilities = {split: np.zeros(labels[split].shape) for split in labels}
    for act_id in np.flatnonzero(act_frequencies):
        row_mask = train_mask[:, act_id]
        classifier = LogisticRegression(solver="liblinear", dual=True)
        classifier.fit(train_features[row_mask], train_labels[row_mask, act_id])
        for split, probabilities in regression_probabilities.items():
            probabilities[:, act_id] = classifier.predict_proba(features[split])[:, 1]
    prior_probabilities = {split: np.broadcast_to(act_frequencies, labels[split].shape) for split in labels}

    for name, probabilities in (("TF-IDF", regression_probabilities), ("most frequent acts", prior_probabilities)):
        scores_by_split = {
            split: ActScores(probabilities[split], labels[split], label_masks[split]) for split in labels
        }
        threshold = scores_by_split["validation"].find_best_threshold()
        for split, scores in scores_by_split.items():
            micro_f1, macro_f1 = scores.compute_micro_f1(threshold), scores.compute_macro_f1(threshold)
            print(f"{name}, {split}: {len(scores.labels):,} turns, micro {micro_f1:.4f}, macro {macro_f1:.4f}")


if __name__ == "__main__":
    main()
