"""Held-out ratings user by user, each with what is known of that user."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from priorly.model.data.events import History, Interactions, Ratings
from priorly.model.data.types import Ints

LONG_AFTER = 1e11
"""A time, in epoch seconds, by which the time kernel and every trend have faded."""


@dataclass(frozen=True)
class Case:
    """One user of an evaluation: what is known of them, what is held out, and when their list is asked for."""

    user: int
    history: History
    held_out: Ratings
    at: float


def cases(
    known: Ratings, held_out: Ratings, interactions: Interactions | None = None, most_users: int | None = None
) -> Iterator[Case]:
    """Each user with held-out ratings, or a fixed sample of them.

    Where users' latest ratings were held out, a list is asked for at the time of the first of them. After any other
    split it is asked for long after them all, since the time of a held-out rating would be a hint.
    """
    touched, latest = interactions or Interactions(), _are_latest(known, held_out)
    users = np.unique(held_out.users)
    if most_users is not None and len(users) > most_users:
        users = np.sort(np.random.default_rng(0).choice(users, most_users, replace=False))
    groups = (rows_by_user(part.users, users) for part in (known, held_out, touched))
    for user, rated, held, seen in zip(users, *groups, strict=True):
        own, wanted = known[rated], held_out[held]
        at = float(np.fmin.reduce(wanted.times, initial=LONG_AFTER)) if latest else LONG_AFTER
        history = History.of(own, touched[seen])
        yield Case(int(user), history, wanted, at)


def _are_latest(known: Ratings, held_out: Ratings) -> bool:
    """Whether no held-out rating is older than a known one of its user."""
    last = np.full(max(known.users.max(initial=0), held_out.users.max(initial=0)) + 1, -np.inf)
    np.fmax.at(last, known.users, known.times)
    return not (held_out.times < last[held_out.users]).any()


def rows_by_user(owners: Ints, users: Ints) -> Iterator[Ints]:
    order = np.argsort(owners, kind="stable")
    starts, ends = (np.searchsorted(owners[order], users, side) for side in ("left", "right"))
    return (order[start:end] for start, end in zip(starts, ends, strict=True))
