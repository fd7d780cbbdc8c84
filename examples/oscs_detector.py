"""Measure OSCS, beside a fixed threshold, on the scores of a real detector.

The detector is the Mahalanobis distance of all-MiniLM-L6-v2 embeddings from those of benign texts: of the
text's mean embedding (`text`), or of its most distant token (`token`). It sees no attack when it is fitted.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import torch
from oscs_texts import CORPORA, Item, splits
from oscs_trials import print_header, print_row
from sklearn.covariance import LedoitWolf
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32


class Detector:
    def __init__(self, benign: list[Item]) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self._model = AutoModel.from_pretrained(MODEL, use_kernels=False).eval()
        embedded = [tokens for _, tokens in self._embed(benign)]
        self._texts = LedoitWolf().fit([tokens.mean(axis=0) for tokens in embedded])
        self._tokens = LedoitWolf().fit(np.concatenate(embedded))

    def scores(self, items: list[Item]) -> dict[str, np.ndarray]:
        scores = {"text": np.empty(len(items)), "token": np.empty(len(items))}
        for index, tokens in self._embed(items):
            scores["text"][index] = distances(self._texts, tokens.mean(axis=0))
            scores["token"][index] = distances(self._tokens, tokens).max()
        return scores

    def _embed(self, items: list[Item]) -> Iterator[tuple[int, np.ndarray]]:
        by_length = sorted(range(len(items)), key=lambda index: len(items[index].text))  # less padding
        for start in range(0, len(items), BATCH):
            batch = by_length[start : start + BATCH]
            inputs = self._tokenizer(
                [items[index].text for index in batch], padding=True, return_tensors="pt"
            )
            with torch.inference_mode():
                states = self._model(**inputs).last_hidden_state
            for index, tokens, mask in zip(batch, states, inputs["attention_mask"], strict=True):
                yield index, tokens[mask.bool()].double().numpy()


def distances(fitted: LedoitWolf, points: np.ndarray) -> np.ndarray:
    centred = points - fitted.location_
    return np.sqrt((centred @ fitted.precision_ * centred).sum(axis=-1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], required=True)
    parser.add_argument("--corpus", choices=CORPORA, action="append", help="by default, all")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N items of each split")
    options = parser.parse_args()

    print_header()
    for corpus in options.corpus or CORPORA:
        items = splits(corpus, options.split, options.limit)
        malicious = np.array([item.attack is not None for item in items[options.split]])
        for detector, scores in Detector(items["fit"]).scores(items[options.split]).items():
            print_row(f"{corpus}, {detector} distance", scores, malicious, options.trials)


if __name__ == "__main__":
    main()
