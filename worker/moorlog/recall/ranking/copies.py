"""What becomes of memories with the same words. Each function takes rows of a log, best first."""

from typing import NamedTuple

import numpy as np

from moorlog.recall.ranking.blocks import Integers


class Picked(NamedTuple):
    """`repeats` are answered only if there is room after `leading`."""

    leading: Integers
    repeats: Integers


def put_last(rows: Integers, gists: Integers, metadata: Integers) -> Picked:
    """Each text once. A copy that differs in its metadata is a repeat, and any other is dropped."""
    leading = _firsts(gists[rows])
    repeats = np.setdiff1d(_firsts(gists[rows] ^ metadata[rows]), leading, assume_unique=True)
    return Picked(rows[leading], rows[repeats])


def put_together(rows: Integers, gists: Integers, limit: int) -> Integers:
    """The first `limit` texts, each followed by its copies."""
    _, firsts, texts = np.unique(gists[rows], return_index=True, return_inverse=True)
    leaders = firsts[texts]
    places = np.flatnonzero(np.isin(leaders, np.sort(firsts)[:limit]))
    return rows[places[np.argsort(leaders[places], kind="stable")]]


def _firsts(values: Integers) -> Integers:
    """Where each value first stands. `np.unique` would use a stable sort, which is far slower."""
    order = np.argsort(values)
    is_new = np.ones(len(values), np.bool_)
    is_new[1:] = values[order[1:]] != values[order[:-1]]
    return np.sort(np.minimum.reduceat(order, np.flatnonzero(is_new)))
