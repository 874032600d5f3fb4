"""A user's picks as the signals read them: each item once, with how much it counts under each weighting."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics import vectorised
from priorly.model.numerics.compiled import inner
from priorly.model.picks.events import KINDS, NO_TIME, RATED
from priorly.model.picks.signals.names import OWN_SIGNALS, USER_SIGNALS, WEIGHTINGS, OwnSignal, UserSignal, Weighting
from priorly.model.picks.signals.tables import PRIOR_COUNT, YEAR, SignalTables

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
LONGEST_IDLE = 6 * YEAR
"""After so long, the order and the times of a user's picks no longer count."""
IDLE_STEP = 0.25
"""The log of the idle time is rounded to this, so that a list changes ever more seldom while its user is away."""
RECENT_REACH, LATEST_REACH = 10.0, 2.0
NEGLIGIBLE = 0.01
"""A smaller weight is taken as zero, which saves reading the tables for it."""

_VIEWED, _WANTED, _CONSUMED = KINDS["viewed"], KINDS["wanted"], KINDS["consumed"]


class WeighedPicks(NamedTuple):
    """The latest item first."""

    items: Ints
    weights: Floats
    """(items, `Weighting`)."""
    own: Floats
    """(items, `OwnSignal`)."""
    user: Floats
    """By `UserSignal`."""
    last_time: float
    middle_time: float


@inner
def fade(seconds: float) -> float:
    """The weight of something this old, in hundredths."""
    return float(np.rint(100 * np.exp(-max(seconds, 0.0) / YEAR)) / 100)


@inner
def log_popularity(counts: Floats, item: int) -> float:
    return float(vectorised.log(np.float32(PRIOR_COUNT + (counts[item] if item < len(counts) else 0))))


@inner
def weigh(
    tables: SignalTables, items: Ints, times: Floats, kinds: Ints, values: Floats, at: float, places: Ints
) -> WeighedPicks:
    """The picks are by time. `places` has a zero for each row, and gets each picked row's place, counted from 1."""
    count, user = len(items), np.zeros(USER_SIGNALS, np.float32)
    last = times[-1] if count else NO_TIME
    idle = LONGEST_IDLE if last == NO_TIME else min(max(at - last, 0.0), LONGEST_IDLE)
    user[UserSignal.IDLE] = np.rint(np.log1p(idle / MINUTE) / IDLE_STEP) * IDLE_STEP
    idle = MINUTE * np.expm1(user[UserSignal.IDLE])
    user[UserSignal.FRESHNESS] = freshness = fade(idle)

    distinct, size = np.empty(count, np.int32), 0
    weights, own = np.zeros((count, WEIGHTINGS), np.float32), np.zeros((count, OWN_SIGNALS), np.float32)
    ratings, oldest = np.full(count, np.nan), np.zeros(count)
    for pick in range(count - 1, -1, -1):
        if not places[items[pick]]:
            distinct[size] = items[pick]
            own[size, OwnSignal.PICKS_BACK] = 1 / np.sqrt(count - pick)
            own[size, OwnSignal.AGE] = last - times[pick] + idle if times[pick] > NO_TIME else LONGEST_IDLE
            places[items[pick]] = size = size + 1
        if kinds[pick] == RATED:
            ratings[places[items[pick]] - 1] = values[pick]

    # The picks of one instant, such as a basket, have no order: they share the weights of the places that they fill.
    stop, back, instants, shared = count, 0, 0, np.zeros(WEIGHTINGS)
    while stop:
        start, liked, time = stop, 0, times[stop - 1]
        while start and times[start - 1] == time:
            start -= 1
            liked += not ratings[places[items[start]] - 1] <= tables.disliked
        before = last - time if time > NO_TIME else np.inf
        shared[:] = 0
        if time > NO_TIME and freshness and liked:
            shared[Weighting.TIME] = np.exp(-before / tables.memory)
            shared[Weighting.RECENT] = _mean_decay(back, liked, RECENT_REACH)
            shared[Weighting.LATEST] = _mean_decay(back, liked, LATEST_REACH)
            for place in range(back, min(back + liked, 3)):
                shared[Weighting.LAST + place] = 1 / liked
            user[UserSignal.SESSION] += (stop - start) * (before < HOUR)
            if instants == 0:
                user[UserSignal.BASKET] = np.log(stop - start)
            if instants == 1:
                user[UserSignal.LAST_GAP] = np.log1p(before / MINUTE)
        age = before + idle
        week, month, season = np.exp(-age / (7 * DAY)), np.exp(-age / (30 * DAY)), np.exp(-age / (120 * DAY))
        for pick in range(start, stop):
            place, kind = places[items[pick]] - 1, kinds[pick]
            if not ratings[place] <= tables.disliked:
                strength = tables.kind_weights[kind]
                weights[place, Weighting.ALL] = max(weights[place, Weighting.ALL], strength)
                for weighting in range(Weighting.TIME.value, WEIGHTINGS):
                    weights[place, weighting] += freshness * strength * shared[weighting]
            own[place, OwnSignal.COUNT] += 1
            own[place, OwnSignal.AMOUNT] += 1 if kind == RATED else values[pick]
            own[place, OwnSignal.IN_WEEK] += week
            own[place, OwnSignal.IN_MONTH] += month
            own[place, OwnSignal.IN_SEASON] += season
            own[place, OwnSignal.RATED] += kind == RATED
            own[place, OwnSignal.VIEWED] += kind == _VIEWED
            own[place, OwnSignal.WANTED] += kind == _WANTED
            own[place, OwnSignal.CONSUMED] += kind == _CONSUMED
            oldest[place] = min(age, LONGEST_IDLE)
        stop, back, instants = start, back + liked, instants + 1

    middle = times[count // 2] if count else NO_TIME
    weighed = WeighedPicks(distinct[:size], weights[:size], own[:size], user, last, middle)
    _compress(weighed, oldest, instants)
    _add_liking(weighed, ratings, tables.disliked)
    for place in range(size):
        user[UserSignal.POPULARITY] += log_popularity(tables.counts, distinct[place]) / size
    if size and freshness:
        user[UserSignal.LAST_POPULARITY] = log_popularity(tables.counts, distinct[0])
    user[UserSignal.ITEMS], user[UserSignal.SESSION] = np.log1p(size), np.log1p(user[UserSignal.SESSION])
    user[UserSignal.REPEAT_SHARE] = (count - size) / (count + 1)
    return weighed


@inner
def _mean_decay(back: int, count: int, reach: float) -> float:
    """The mean of exp(−k / reach), for `count` places k from `back` on."""
    return float(np.exp(-back / reach) * np.expm1(-count / reach) / np.expm1(-1 / reach) / count)


@inner
def _compress(picks: WeighedPicks, oldest: Floats, instants: int) -> None:
    """Turn sums into signals. An item that was picked many times counts more, but not in proportion."""
    weights, own = picks.weights, picks.own
    for place in range(len(picks.items)):
        for weighting in range(WEIGHTINGS):
            weight = weights[place, weighting]
            weights[place, weighting] = 0 if weight < NEGLIGIBLE else min(weight, np.sqrt(weight))
        count, age = own[place, OwnSignal.COUNT], own[place, OwnSignal.AGE]
        own[place, OwnSignal.SHARE] = min(count / (instants + 1), 1)
        if count > 1:
            own[place, OwnSignal.DUE] = np.log1p(age / (max(oldest[place] - age, 0) / (count - 1) + HOUR))
        own[place, OwnSignal.AGE] = np.log1p(min(age, LONGEST_IDLE) / MINUTE)
        own[place, OwnSignal.AMOUNT] = np.log1p(own[place, OwnSignal.AMOUNT])
        for signal in (OwnSignal.COUNT, OwnSignal.IN_WEEK, OwnSignal.IN_MONTH, OwnSignal.IN_SEASON):
            own[place, signal] = np.sqrt(np.sqrt(own[place, signal]))
        for signal in (OwnSignal.RATED, OwnSignal.VIEWED, OwnSignal.WANTED, OwnSignal.CONSUMED):
            own[place, signal] = min(own[place, signal], 1)


@inner
def _add_liking(picks: WeighedPicks, ratings: Floats, disliked: float) -> None:
    """Rated items are compared by their ratings, and the others by their amounts. A dislike is never above zero."""
    size = len(picks.items)
    values, sums = np.empty(size), np.zeros((2, 3))
    for place in range(size):
        group = int(np.isnan(ratings[place]))
        values[place] = picks.own[place, OwnSignal.AMOUNT] if group else ratings[place]
        sums[group, 0] += 1
        sums[group, 1] += values[place]
    for place in range(size):
        group = int(np.isnan(ratings[place]))
        values[place] -= sums[group, 1] / sums[group, 0]
        sums[group, 2] += values[place] ** 2 / sums[group, 0]
    for place in range(size):
        spread = np.sqrt(sums[int(np.isnan(ratings[place])), 2])
        liking = values[place] / (1.5 * spread) if spread > 1e-6 else 0.0
        picks.weights[place, Weighting.LIKING] = min(liking, 0) if ratings[place] <= disliked else liking
