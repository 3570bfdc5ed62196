"""Fits two binary classifiers in NumPy. Each returns a function that scores rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Scorer = Callable[[Array], Array]

_RIDGE = 3.0
_NEWTON_STEPS = 8
_ROUNDS, _DEPTH, _RATE = 40, 3, 0.2
_CUTS = np.linspace(0.05, 0.95, 7)


def logistic(rows: Array, labels: Array) -> Scorer:
    """Ridge logistic regression on standardised features, by Newton's method."""
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-9

    def design(given: Array) -> Array:
        return np.column_stack([np.clip((given - mean) / spread, -5, 5), np.ones(len(given))])

    x, balance = design(rows), _balance(labels)
    weights = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = _sigmoid(x @ weights)
        gradient = x.T @ (balance * (p - labels)) + _RIDGE * weights
        hessian = (x.T * (balance * p * (1 - p))) @ x + _RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(hessian, gradient)
    return lambda given: design(given) @ weights


def boosted(rows: Array, labels: Array) -> Scorer:
    """Gradient-boosted trees, in which all nodes of a level make the same test."""
    cuts = np.quantile(rows, _CUTS, axis=0)

    def tests(given: Array) -> Array:
        return (given[:, None, :] > cuts).reshape(len(given), -1).astype(np.float64)

    x, balance, scores = tests(rows), _balance(labels), np.zeros(len(rows))
    trees = []
    for _ in range(_ROUNDS):
        p = _sigmoid(scores)
        gradient, hessian = balance * (labels - p), balance * p * (1 - p)
        leaf, columns = np.zeros(len(rows), dtype=int), []
        for level in range(_DEPTH):
            member = np.eye(2**level)[leaf].T
            g, h = (member * gradient) @ x, (member * hessian) @ x
            g_rest, h_rest = (member @ gradient)[:, None] - g, (member @ hessian)[:, None] - h
            gain = g**2 / (h + _RIDGE) + g_rest**2 / (h_rest + _RIDGE)
            columns.append(int(gain.sum(axis=0).argmax()))
            leaf = 2 * leaf + x[:, columns[-1]].astype(int)
        pull, weight = (np.bincount(leaf, each, 2**_DEPTH) for each in (gradient, hessian))
        values = _RATE * pull / (weight + _RIDGE)
        scores += values[leaf]
        trees.append((columns, values))

    def score(given: Array) -> Array:
        passed, places = tests(given), 2 ** np.arange(_DEPTH)[::-1]
        leaves = (values[(passed[:, columns] @ places).astype(int)] for columns, values in trees)
        total: Array = np.sum(list(leaves), axis=0)
        return total

    return score


def _sigmoid(scores: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(scores / 2)


def _balance(labels: Array) -> Array:
    """Both classes weigh the same, so that a score above 0 is the balanced guess."""
    share = float(labels.mean())
    return np.where(labels > 0, 0.5 / share, 0.5 / (1 - share))


MODELS = {"logistic": logistic, "boosted": boosted}
