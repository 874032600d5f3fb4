"""Which rows a list may hold, by what its users have done."""

from collections.abc import Sequence

import numpy as np

from priorly.model.data import Bools, History, InteractionKind, Seen


def eligible_rows(histories: Sequence[History], seen: Seen, size: int) -> Bools:
    """An item is seen once any of the users has rated or consumed it. One that any has dismissed is never eligible."""
    eligible = np.full(size, seen != Seen.ONLY)
    if seen != Seen.INCLUDE:
        for history in histories:
            eligible[history.items] = seen == Seen.ONLY
            eligible[history.interactions.items_of(InteractionKind.CONSUMED)] = seen == Seen.ONLY
    for history in histories:
        eligible[history.interactions.items_of(InteractionKind.DISMISSED)] = False
    return eligible


def askable_rows(history: History, size: int) -> Bools:
    """What a user may be asked to rate. An item that they consumed is a good question, so it is among them."""
    askable = eligible_rows([history], Seen.INCLUDE, size)
    askable[history.items] = False
    return askable
