"""The first stage: cheap scores that reach the whole catalogue, and choose the candidates for the ranker.

Each source scores the items that it reaches from the user's picks. An item's score is the sum of these, each as a share
of that source's best among the items that the user has not picked.
"""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import highest, inner, largest, unsigned
from priorly.model.picks.signals.history import WeighedPicks, fade
from priorly.model.picks.signals.names import GRAPHS, SOURCES, WEIGHTINGS, OwnSignal, Source, Weighting
from priorly.model.picks.signals.tables import ByteRows, SignalTables, SparseRows

CANDIDATES, OWN_CANDIDATES, NEW_CANDIDATES = 200, 100, 16
"""The most that the ranker gets of the items that others picked, that the user picked, and that nobody picked."""
OWN_WITHOUT_REPEATS = 16
"""Fewer of the user's own items are worth ranking where nobody picks an item twice."""
QUERY_TOKENS, POSTINGS = 48, 12_000
"""Items are looked up by so many of the user's weightiest tokens, reading no more than so many entries."""
LEADERS = 0.3
"""The score of the item that is picked most, at present or ever. Later ones get less."""

_MIX: dict[Source, tuple[float, dict[Weighting, float]]] = {
    Source.TOGETHER: (1.0, {Weighting.ALL: 0.3, Weighting.TIME: 0.3, Weighting.RECENT: 1, Weighting.LATEST: 1}),
    Source.AFTER: (0.7, {Weighting.RECENT: 0.3, Weighting.LATEST: 1}),
    Source.BEFORE: (0.3, {Weighting.RECENT: 0.3, Weighting.LATEST: 1}),
    Source.NEXT: (0.3, {Weighting.LATEST: 1}),
    Source.EASE: (1.0, {Weighting.ALL: 0.3, Weighting.TIME: 0.3, Weighting.RECENT: 1, Weighting.LATEST: 1}),
    Source.RIDGE: (1.0, {Weighting.RECENT: 0.2, Weighting.LATEST: 1}),
    Source.WORDS: (0.5, {Weighting.ALL: 0.2, Weighting.RECENT: 0.3, Weighting.LATEST: 1}),
}
"""Each source's part in the score, and the weightings that it reads. Here `WORDS` stands for all tokens."""
PARTS = np.array([_MIX.get(source, (0, {}))[0] for source in Source], np.float32)
MIXES = np.array([[_MIX.get(source, (0, {}))[1].get(one, 0) for one in Weighting] for source in Source], np.float32)
_USED = len(_MIX)


class FirstStage(NamedTuple):
    """Arrays by place have an unused entry 0, then the user's own items, then the others that were reached."""

    places: Ints
    """By row; 0 where no source reached it."""
    rows: Ints
    scores: Floats
    content: Floats
    """The tokens' part of the score."""
    factors: Floats
    """By `Source`: what its own scores were multiplied by."""
    candidates: Ints
    """Rows: the user's own first, and each part in the order of its scores."""
    own_candidates: int
    token_weights: Floats
    """(tokens, `Weighting`): the sum of the picks' weighted tokens."""
    query: Floats
    """The weightiest tokens, and then their weights, which have length one."""
    period: int
    """The latest period of the trends that had ended, or −1."""


@inner
def first_stage(tables: SignalTables, picks: WeighedPicks, at: float, places: Ints) -> FirstStage:
    """`places` is as `weigh` left it."""
    own, trained = len(picks.items), len(tables.counts)
    mixed = np.zeros((SOURCES, own), np.float32)
    for source in range(_USED):
        for pick in range(own):
            for weighting in range(WEIGHTINGS):
                mixed[source, pick] += MIXES[source, weighting] * picks.weights[pick, weighting]
    token_weights = sum_tokens(tables, picks.items, picks.weights)
    tokens, token_parts, query = _query(tables, token_weights)

    # Each source adds into `raw`, which is then scaled into the scores and cleared.
    rows, raw = np.empty(len(places) + 2, np.int32), np.zeros(len(places) + 1, np.float32)
    scores, content, factors = np.zeros_like(raw), np.zeros_like(raw), np.zeros(SOURCES, np.float32)
    rows[0], size = 0, own + 1
    for pick in range(own):
        rows[pick + 1] = picks.items[pick]
    for source in range(_USED):
        if source < GRAPHS:
            size = _spread(tables.graphs[source], picks.items, mixed[source], places, rows, size, raw)
        elif source == Source.WORDS:
            size = _spread(tables.tokens.by_token, tokens, token_parts, places, rows, size, raw)
        else:
            head = _head_scores(tables.ease if source == Source.EASE else tables.ridge, tables, picks, mixed[source])
            size = _add(tables.rows[: len(head)], head, np.float32(1), places, rows, size, raw)
        best = highest(raw[own + 1 : size])
        factors[source] = PARTS[source] / best if best > 0 else 0
        for place in range(size):
            content[place] = factors[source] * max(raw[place], np.float32(0))
            scores[place] += content[place]
            raw[place] = 0

    period = int(np.searchsorted(tables.trends.ends, at)) - 1
    ladder = np.empty(min(CANDIDATES + own, trained), np.float32)
    for rank in range(len(ladder)):
        ladder[rank] = np.float32(2 * LEADERS) / np.sqrt(np.float32(4 + rank))
    size = _add(tables.rows[: len(ladder)], ladder, np.float32(0.3), places, rows, size, scores)
    if period >= 0:
        leaders, part = tables.trends.leaders[period][: len(ladder)], fade(at - tables.trends.ends[period])
        size = _add(leaders, ladder, np.float32(part), places, rows, size, scores)

    candidates, own_candidates = _choose(tables, picks, rows[:size], scores[:size])
    return FirstStage(
        places, rows[:size], scores[:size], content[:size], factors, candidates, own_candidates, token_weights, query,
        period,
    )  # fmt: skip


@inner
def sum_tokens(tables: SignalTables, items: Ints, weights: Floats) -> Floats:
    sums = np.zeros((len(tables.is_word), WEIGHTINGS), np.float32)
    for first, (starts, tokens, values) in ((0, tables.tokens.by_item), (len(tables.counts), tables.added_tokens)):
        for pick in range(len(items) if len(sums) else 0):
            row = items[pick] - first
            if 0 <= row < len(starts) - 1:
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    token, value = unsigned(tokens[entry]), values[entry]
                    for weighting in range(WEIGHTINGS):
                        sums[token, weighting] += value * weights[pick, weighting]
    return sums


@inner
def _query(tables: SignalTables, token_weights: Floats) -> tuple[Ints, Floats, Floats]:
    """The tokens to look items up by, their weights, and `FirstStage.query`.

    A token that too many items have gets no weight in the look-up.
    """
    mixed = np.zeros(len(token_weights), np.float32)
    for token in range(len(mixed)):
        if token_weights[token, Weighting.ALL]:
            for weighting in range(WEIGHTINGS):
                mixed[token] += MIXES[Source.WORDS.value, weighting] * token_weights[token, weighting]
    tokens, starts, read = largest(mixed, min(QUERY_TOKENS, len(mixed))), tables.tokens.by_token.starts, 0
    weights, query, squares = np.zeros(len(tokens), np.float32), np.empty((2, len(tokens)), np.float32), 0.0
    for token in tokens:
        squares += mixed[token] ** 2
    for place, token in enumerate(tokens):
        query[0, place], query[1, place] = token, mixed[token] / np.sqrt(squares)
        length = starts[token + 1] - starts[token]
        if read + length <= POSTINGS:
            weights[place] = mixed[token]
            read += length
    return tokens, weights, query


@inner
def _spread(table: SparseRows, chosen: Ints, weights: Floats, places: Ints, rows: Ints, size: int, sums: Floats) -> int:
    """`_add` each chosen row of the table."""
    for place in range(len(chosen)):
        if weights[place] and chosen[place] + 1 < len(table.starts):
            start, stop = table.starts[chosen[place]], table.starts[chosen[place] + 1]
            size = _add(table.columns[start:stop], table.values[start:stop], weights[place], places, rows, size, sums)
    return size


@inner
def _add(items: Ints, values: Floats, weight: np.float32, places: Ints, rows: Ints, size: int, sums: Floats) -> int:
    """Add weighted values to the sums of `items`, giving a place to each that has none. Returns the size."""
    for entry in range(len(items)):
        row = unsigned(items[entry])
        # Written without a branch, which the processor could not predict.
        is_new = places[row] == 0
        place = places[row] + is_new * size
        places[row], rows[unsigned(size)] = place, row
        size += is_new
        sums[unsigned(place)] += weight * values[entry]
    return size


@inner
def _head_scores(table: ByteRows, tables: SignalTables, picks: WeighedPicks, weights: Floats) -> Floats:
    scores, is_used = np.zeros(len(table.steps), np.float32), False
    for pick in range(len(weights)):
        rank = rank_of(tables.ranks, picks.items[pick])
        if weights[pick] and rank < len(scores):
            numbers, weight = table.numbers[rank], weights[pick] * table.steps[rank]
            is_used = True
            for column in range(len(scores)):
                scores[column] += weight * np.float32(numbers[column])
    return scores if is_used else scores[:0]


@inner
def rank_of(ranks: Ints, item: int) -> int:
    """A row that came after the training ranks after all others."""
    return int(ranks[item] if item < len(ranks) else item)


@inner
def _choose(tables: SignalTables, picks: WeighedPicks, rows: Ints, scores: Floats) -> tuple[Ints, int]:
    own, counts = len(picks.items), tables.counts
    habits = np.empty(own, np.float32)
    for pick in range(own):
        signals = picks.own[pick]
        habits[pick] = 0.1 * scores[pick + 1] + signals[OwnSignal.PICKS_BACK]
        habits[pick] += signals[OwnSignal.COUNT] + signals[OwnSignal.IN_SEASON]
    mine = largest(habits, min(OWN_CANDIDATES if tables.has_repeats else OWN_WITHOUT_REPEATS, own))
    others = largest(scores[own + 1 :], min(CANDIDATES, len(rows)))

    # An item that nobody has picked scores by its tokens alone, so the best of those get places of their own.
    unpicked = np.zeros(len(rows) - own - 1, np.float32)
    for place in range(len(unpicked) if len(tables.is_word) else 0):
        row = rows[own + 1 + place]
        unpicked[place] = scores[own + 1 + place] if not counts[unsigned(row)] else 0
    for place in others:
        unpicked[place] = 0
    new = largest(unpicked, min(NEW_CANDIDATES, len(rows)))

    candidates, size = np.empty(len(mine) + len(others) + len(new), np.int32), 0
    for first, part in ((1, mine), (own + 1, others), (own + 1, new)):
        for place in part:
            candidates[size], size = rows[first + place], size + 1
    return candidates, len(mine)
