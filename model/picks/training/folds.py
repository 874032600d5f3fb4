"""Which picks a training hides from the signals, and the requests for lists that those picks answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.data.events import RECENT_INTERACTIONS, run_starts
from priorly.model.picks.events import NO_TIME, RATED, Picks
from priorly.model.picks.training.recipe import PickRecipe

HELD_SHARE = 0.15
"""The most that a fold hides, of all picks and of a user's."""
RANDOM_SHARE, MOST_AT_RANDOM = 0.09, 16
"""Of one user's picks, where they are hidden at random."""
MOST_EACH = 10
"""The lists that a fold has of one user. More would teach about a few heavy users, whose lists cost the most."""
SHORTENED = 0.1
"""The share of lists whose history is cut to a few picks or none, since visitors have fewer than most stored users."""
MOST_SOON = 10
"""The picks after the next that a list is also credited with."""


class HeldOutRequest(NamedTuple):
    """Places in a fold's picks: the history is from `start` to `stop`, and the user's next picks follow until
    `next_stop`. Those that came soon after follow until `soon_stop`. A history that was cut short
    lacks the picks from `first` to `start`."""

    first: int
    start: int
    stop: int
    next_stop: int
    soon_stop: int
    at: float


@dataclass(frozen=True)
class PickFold:
    known: Picks
    """What the signals are fitted to."""
    picks: Picks
    """All picks, with each user's hidden ones after their others."""
    requests: list[HeldOutRequest]


def folds(picks: Picks, total: int, recipe: PickRecipe, rng: np.random.Generator) -> Iterator[PickFold]:
    """As many as it takes to have enough lists. `picks` are those of a sample of users, out of `total` picks."""
    # Large data has no time for many folds, and on tiny data they would only repeat each other.
    most = min(recipe.most_folds, max(recipe.fold_picks // total, 1), 4 + len(picks) // 10_000)
    wanted = float(recipe.lists)
    for held, asked, at_random in islice(_hidings(picks, recipe.lists, rng), most):
        known, order = picks[~held], np.lexsort((held, picks.users))
        requests = _requests(picks[order], _Hiding(held[order], asked[order], at_random[order]), int(wanted), rng)
        if len(known) and requests:
            yield PickFold(known, picks[order], requests)
        # A list with many picks to find teaches more than a list with one.
        wanted -= sum(np.sqrt(request.next_stop - request.stop) for request in requests)
        if wanted < recipe.lists / 2:
            return


class _Hiding(NamedTuple):
    """Each has an entry for each pick."""

    held: Bools
    asked: Bools
    """The hidden picks that a list is asked for."""
    at_random: Bools
    """Whether its user gives up picks at random, and not their latest. Those stand for users without times, and for
    users who are back after a long time."""


def _hidings(picks: Picks, lists: int, rng: np.random.Generator) -> Iterator[_Hiding]:
    """Users' latest picks first. Then, for interactions, all that came after a date, as in a live shop. Ratings are
    often given long after the event, so there more are hidden at random."""
    rated, is_timed = float(np.mean(picks.kinds == RATED)), picks.times > NO_TIME
    usual = 0.1 + 0.3 * rated
    later = [(0, 1), (0.9, 1), (0, 1), (0, 1)] if rated > 0.5 else [(0.9, 1), (0.8, 1), (0, usual)]
    for date, random_share in cycle([(0, usual), *later]):
        if date and is_timed.mean() > 0.5:
            cut, end = np.quantile(picks.times[is_timed], [date, date + 0.1])
            yield _Hiding(picks.times > cut, (picks.times > cut) & (picks.times <= end), np.zeros(len(picks), bool))
        else:
            yield _by_user(picks, lists, random_share, rng)


def _instants(picks: Picks) -> Bools:
    """Whether each pick is the first of its user at its time."""
    return np.append(True, (picks.users[1:] != picks.users[:-1]) | (picks.times[1:] != picks.times[:-1]))


def _by_user(picks: Picks, lists: int, random_share: float, rng: np.random.Generator) -> _Hiding:
    """`random_share` of the users give up picks at random, and so do all whose picks have no order."""
    starts = run_starts(picks.users)
    lengths, users, places = np.diff(starts), picks.users, np.arange(len(picks))
    instant = np.cumsum(_instants(picks))
    instants_back: Ints = instant[starts[1:] - 1][users] - instant
    has_order = (instants_back[starts[:-1]] > 0) & (picks.times[starts[1:] - 1] > NO_TIME)
    at_random = (~has_order | (rng.random(len(lengths)) < random_share))[users]

    first_of_instant = np.maximum.accumulate(np.where(_instants(picks), places, 0))
    is_late = (starts[1:][users] - first_of_instant <= HELD_SHARE * lengths[users]) | (instants_back == 0)
    latest = is_late & (instants_back < min(np.ceil(lists / len(lengths)), MOST_EACH))
    drawn = rng.random(len(picks)) < np.minimum(RANDOM_SHARE, MOST_AT_RANDOM / lengths)[users]
    held = np.where(at_random, drawn, latest)
    share = min(HELD_SHARE * len(picks) / max(held.sum(), 1), 1.2 * lists / max(len(np.unique(users[held])), 1))
    held &= (rng.random(len(lengths)) < share)[users]
    return _Hiding(held, held, at_random)


def _requests(picks: Picks, hiding: _Hiding, most: int, rng: np.random.Generator) -> list[HeldOutRequest]:
    """One for each instant that is asked about, and one for all of a user's picks that were hidden at random."""
    starts, (held, asked, at_random) = run_starts(picks.users), hiding
    is_first = np.append(True, (picks.users[1:] != picks.users[:-1]) | (held[1:] != held[:-1]))
    bounds = np.append(np.flatnonzero(is_first | (_instants(picks) & ~at_random)), len(picks))
    chosen = rng.permutation(np.flatnonzero(asked[bounds[:-1]]))
    chosen = chosen[_turns(picks.users[bounds[chosen]]) < MOST_EACH][:most]
    stop, next_stop = bounds[chosen], bounds[chosen + 1]
    users = picks.users[stop]
    first = np.maximum(starts[users], stop - RECENT_INTERACTIONS)
    is_short = rng.random(len(stop)) < SHORTENED
    start = np.where(is_short, np.maximum(first, stop - (rng.geometric(0.3, len(stop)) - 1)), first)
    soon_stop = np.minimum(starts[users + 1], next_stop + np.maximum(MOST_SOON, next_stop - stop))
    at = np.where(at_random[stop], np.inf, _asked_at(picks.times, start, stop, rng))
    return list(
        map(
            HeldOutRequest,
            *(column.tolist() for column in (first, start, stop, next_stop, soon_stop, at)),
            strict=True,
        )
    )


def _turns(users: Ints) -> Ints:
    """For each entry, how many of its user's come before it."""
    order, turns = np.argsort(users, kind="stable"), np.empty(len(users), np.intp)
    turns[order] = np.arange(len(users)) - np.searchsorted(users[order], users[order])
    return turns


def _asked_at(times: Floats, start: Ints, stop: Ints, rng: np.random.Generator) -> Floats:
    """A list is asked for straight after a pick, or just before the next, or at some time between."""
    following = np.maximum(times[stop], 0)
    last = np.where((start < stop) & (times[stop - 1] > NO_TIME), times[stop - 1], following)
    return np.asarray(last + (following - last) * np.clip(rng.uniform(-1.2, 1.8, len(stop)), 0, 1))
