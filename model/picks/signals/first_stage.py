"""The first stage: cheap scores that reach the whole catalogue, and choose the candidates for the ranker.

Each source scores the items that it reaches from the user's picks. An item's score is the sum of these, each as a share
of that source's best among the items that the user has not picked.
"""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled, inner, largest
from priorly.model.picks.signals.history import WeighedPicks, fade
from priorly.model.picks.signals.names import GRAPHS, SOURCES, WEIGHTINGS, OwnSignal, Source, Weighting
from priorly.model.picks.signals.tables import ByteRows, SignalTables, SparseRows

CANDIDATES, OWN_CANDIDATES, NEW_CANDIDATES = 200, 100, 16
"""The most that the ranker gets of the items that others picked, that the user picked, and that nobody picked."""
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
_U = np.uint32  # An unsigned index needs no test for a negative value.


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
    period: int
    """The latest period of the trends that had ended, or −1."""


@compiled
def first_stage(tables: SignalTables, picks: WeighedPicks, at: float, places: Ints) -> FirstStage:
    """`places` is as `weigh` left it."""
    own, trained = len(picks.items), len(tables.counts)
    mixed = np.zeros((SOURCES, own), np.float32)
    for source in range(_USED):
        for pick in range(own):
            for weighting in range(WEIGHTINGS):
                mixed[source, pick] += MIXES[source, weighting] * picks.weights[pick, weighting]
    token_weights = sum_tokens(tables, picks.items, picks.weights)

    # Each source adds into `raw`, which is then scaled into the scores and cleared.
    rows, raw = np.empty(len(places) + 2, np.int32), np.zeros(len(places) + 1, np.float32)
    scores, content, factors = np.zeros_like(raw), np.zeros_like(raw), np.zeros(SOURCES, np.float32)
    rows[0], size = 0, own + 1
    for pick in range(own):
        rows[pick + 1] = picks.items[pick]
    for source in range(_USED):
        if source < GRAPHS:
            size = _spread(tables.graphs[source], picks.items, mixed[source], 0, places, rows, size, raw)
        elif source == Source.WORDS:
            tokens, weights = _query(tables, token_weights)
            size = _spread(tables.tokens.by_token, tokens, weights, 0, places, rows, size, raw)
            size = _spread(tables.added_tokens.by_token, tokens, weights, trained, places, rows, size, raw)
        else:
            head = _head_scores(tables.ease if source == Source.EASE else tables.ridge, tables, picks, mixed[source])
            size = _add(tables.rows[: len(head)], head, np.float32(1), 0, places, rows, size, raw)
        best = np.float32(0)
        for place in range(own + 1, size):
            best = max(best, raw[place])
        factors[source] = PARTS[source] / best if best > 0 else 0
        for place in range(size):
            content[place] = factors[source] * max(raw[place], 0)
            scores[place] += content[place]
            raw[place] = 0

    period = int(np.searchsorted(tables.trends.ends, at)) - 1
    ladder = np.empty(min(CANDIDATES + own, trained), np.float32)
    for rank in range(len(ladder)):
        ladder[rank] = LEADERS / np.sqrt(1 + rank / 4)
    size = _add(tables.rows[: len(ladder)], ladder, np.float32(0.3), 0, places, rows, size, scores)
    if period >= 0:
        leaders, part = tables.trends.leaders[period][: len(ladder)], fade(at - tables.trends.ends[period])
        size = _add(leaders, ladder, np.float32(part), 0, places, rows, size, scores)

    candidates, own_candidates = _choose(tables, picks, rows[:size], scores[:size])
    return FirstStage(
        places, rows[:size], scores[:size], content[:size], factors, candidates, own_candidates, token_weights, period
    )


@inner
def tokens_of(tables: SignalTables, item: int) -> tuple[Ints, Floats]:
    trained = len(tables.counts)
    index, row = (tables.tokens.by_item, item) if item < trained else (tables.added_tokens.by_item, item - trained)
    start, stop = index.starts[row], index.starts[row + 1]
    return index.columns[start:stop], index.values[start:stop]


@inner
def sum_tokens(tables: SignalTables, items: Ints, weights: Floats) -> Floats:
    sums = np.zeros((len(tables.is_word), WEIGHTINGS), np.float32)
    for pick in range(len(items) if len(sums) else 0):
        tokens, values = tokens_of(tables, items[pick])
        for entry in range(len(tokens)):
            for weighting in range(WEIGHTINGS):
                sums[_U(tokens[entry]), weighting] += values[entry] * weights[pick, weighting]
    return sums


@inner
def _query(tables: SignalTables, token_weights: Floats) -> tuple[Ints, Floats]:
    """The tokens to look items up by, with their weights. One that too many items have gets no weight."""
    mixed = np.zeros(len(token_weights), np.float32)
    for token in range(len(mixed)):
        if token_weights[token, Weighting.ALL]:
            for weighting in range(WEIGHTINGS):
                mixed[token] += MIXES[Source.WORDS.value, weighting] * token_weights[token, weighting]
    tokens, starts, read = largest(mixed, min(QUERY_TOKENS, len(mixed))), tables.tokens.by_token.starts, 0
    weights = np.zeros(len(tokens), np.float32)
    for place, token in enumerate(tokens):
        length = starts[token + 1] - starts[token]
        if read + length <= POSTINGS:
            weights[place] = mixed[token]
            read += length
    return tokens, weights


@inner
def _spread(
    table: SparseRows, chosen: Ints, weights: Floats, first: int, places: Ints, rows: Ints, size: int, sums: Floats
) -> int:
    """`_add` each chosen row of the table."""
    for place in range(len(chosen)):
        if weights[place] and chosen[place] + 1 < len(table.starts):
            start, stop = table.starts[chosen[place]], table.starts[chosen[place] + 1]
            size = _add(
                table.columns[start:stop], table.values[start:stop], weights[place], first, places, rows, size, sums
            )
    return size


@inner
def _add(
    items: Ints, values: Floats, weight: np.float32, first: int, places: Ints, rows: Ints, size: int, sums: Floats
) -> int:
    """Add weighted values to the sums of `first` + `items`, giving a place to each that has none. Returns the size."""
    for entry in range(len(items)):
        row = _U(first + items[entry])
        # Written without a branch, which the processor could not predict.
        is_new = places[row] == 0
        place = places[row] + is_new * size
        places[row], rows[_U(size)] = place, row
        size += is_new
        sums[_U(place)] += weight * values[entry]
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
    mine, others = largest(habits, min(OWN_CANDIDATES, own)), largest(scores[own + 1 :], min(CANDIDATES, len(rows)))

    # An item that nobody has picked scores by its tokens alone, so the best of those get places of their own.
    unpicked = np.zeros(len(rows) - own - 1, np.float32)
    for place in range(len(unpicked) if len(tables.is_word) else 0):
        row = rows[own + 1 + place]
        unpicked[place] = scores[own + 1 + place] if row >= len(counts) or not counts[_U(row)] else 0
    for place in others:
        unpicked[place] = 0
    new = largest(unpicked, min(NEW_CANDIDATES, len(rows)))

    candidates, size = np.empty(len(mine) + len(others) + len(new), np.int32), 0
    for first, part in ((1, mine), (own + 1, others), (own + 1, new)):
        for place in part:
            candidates[size], size = rows[first + place], size + 1
    return candidates, len(mine)
