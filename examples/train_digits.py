#!/usr/bin/env python3
"""Trains digits.sw on scikit-learn's digits, and tests it on a held-out quarter.

Needs weft's package, and: pip install scikit-learn
"""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import weft

MODEL = Path(__file__).resolve().with_name("digits.sw")
EPOCHS, BATCHES = 20, 21


def held_out_accuracy() -> float:
    images, digits = load_digits(return_X_y=True)
    seen, unseen, seen_digits, unseen_digits = train_test_split(
        (images / 16).astype(np.float32), digits, random_state=0, stratify=digits
    )
    trainer = weft.Trainer(MODEL, total_steps=EPOCHS * BATCHES)  # The file gives the other options.
    random = np.random.default_rng(0)
    for _ in range(EPOCHS):
        for rows in np.array_split(random.permutation(len(seen)), BATCHES):
            trainer.step({"image": seen[rows]}, seen_digits[rows])
    (scores,) = weft.InferenceSession(trainer.checkpoint()).run(None, {"image": unseen})
    return float(np.mean(scores.argmax(axis=1) == unseen_digits))


if __name__ == "__main__":
    print(f"held-out accuracy: {held_out_accuracy():.1%}")
