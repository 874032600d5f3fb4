"""The inputs of the ranker, for the candidates alone, and the few that order all other items."""

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics import vectorised
from priorly.model.numerics.compiled import compiled, highest, inner, unsigned
from priorly.model.numerics.lapack import add_product
from priorly.model.picks.events import NO_TIME
from priorly.model.picks.signals import names
from priorly.model.picks.signals.first_stage import MIXES, FirstStage, rank_of, sum_tokens
from priorly.model.picks.signals.history import WeighedPicks, fade, log_popularity
from priorly.model.picks.signals.names import GRAPHS, SOURCES, WEIGHTINGS, ItemSignal, Source, TailSignal, Weighting
from priorly.model.picks.signals.tables import TREND_STEP, ByteRows, SignalTables

HOPS = 48
"""The neighbours of a candidate that `ItemSignal.TWO_HOPS` reads."""
TAIL_WIDTH = 64
"""The leading numbers of the audience embedding, which are all that is read for an item that is no candidate."""

_SCORES, _SHARES = np.array(names.SCORES), np.array(names.SHARES)
_FIRST_OWN, _FIRST_SCORE = names.ITEM_SIGNALS, names.ITEM_SIGNALS + names.OWN_SIGNALS
_FIRST_SHARE, _WIDTH = _FIRST_SCORE + len(_SCORES), len(names.ITEM_FEATURES)
_IS_READ = np.array([[(source, one) in names.SCORES for one in Weighting] for source in Source])


@inner
def candidate_features(tables: SignalTables, picks: WeighedPicks, stage: FirstStage, at: float) -> Floats:
    """(`ITEM_FEATURES`, candidates)."""
    candidates, count, own = stage.candidates, len(stage.candidates), stage.own_candidates
    features = np.zeros((_WIDTH, count), np.float32)
    numbered = np.zeros(len(stage.places), np.int16)
    scores = source_scores(tables, picks.items, picks.weights, stage.token_weights, candidates, numbered)

    trends, together, counts = tables.trends, tables.graphs[Source.TOGETHER.value], tables.counts
    trend = TREND_STEP * fade(at - trends.ends[stage.period]) if stage.period >= 0 else 0.0
    then = _period_of(trends.ends, picks.last_time, stage.period)
    midway = _period_of(trends.ends, picks.middle_time, stage.period)
    by_row = np.zeros(len(stage.places), np.float32)
    for place in range(1, len(stage.rows)):
        by_row[unsigned(stage.rows[place])] = stage.scores[place]
    for column in range(count):
        row = candidates[column]
        place, rank = stage.places[row], rank_of(tables.ranks, row)
        features[ItemSignal.FIRST_STAGE, column] = _root(stage.scores[place])
        features[ItemSignal.FIRST_STAGE_RANK, column] = vectorised.log(np.float32(1 + column - own * (column >= own)))
        features[ItemSignal.POPULARITY, column] = log_popularity(counts, row)
        features[ItemSignal.UNPICKED, column] = row >= len(counts) or not counts[row]
        features[ItemSignal.IN_HEAD, column] = rank < len(tables.ease.steps)
        if rank < trends.lifts.shape[1]:
            for decay in range(trends.lifts.shape[2] if trend else 0):
                features[ItemSignal.QUICK_TREND + decay, column] = trend * trends.lifts[stage.period, rank, decay]
            for signal, period in ((ItemSignal.TREND_THEN.value, then), (ItemSignal.TREND_MIDWAY.value, midway)):
                if period >= 0:
                    features[signal, column] = TREND_STEP * trends.lifts[period, rank, 1]
        if rank < len(tables.audience.steps):
            spectral = scores[Source.AUDIENCE, Weighting.ALL, column] * _length(tables.audience, rank)
            features[ItemSignal.SPECTRAL, column] = _root(spectral * counts[row])
        if row < len(counts):
            features[ItemSignal.REPEAT_RATE, column] = tables.repeat_rates[row]
            features[ItemSignal.AUDIENCE_ACTIVITY, column] = tables.activities[row]
            start, total = np.uint64(together.starts[row]), np.float32(0)
            for entry in range(start, min(start + np.uint64(HOPS), np.uint64(together.starts[row + 1]))):
                total += together.values[entry] * by_row[unsigned(together.columns[entry])]
            features[ItemSignal.TWO_HOPS, column] = _root(total)
        if column < own:
            for signal in range(names.OWN_SIGNALS):
                features[_FIRST_OWN + signal, column] = picks.own[place - 1, signal]

    for feature in range(len(_SCORES)):
        values, out = scores[_SCORES[feature, 0], _SCORES[feature, 1]], features[_FIRST_SCORE + feature]
        is_cosine = _SCORES[feature, 0] >= Source.WORDS
        for column in range(count):
            out[column] = values[column] if is_cosine else _root(values[column])
    for feature in range(len(_SHARES)):
        values, out = scores[_SHARES[feature, 0], _SHARES[feature, 1]], features[_FIRST_SHARE + feature]
        factor = np.float32(1 / max(float(highest(values[own:])), 1e-9))
        for column in range(count):
            out[column] = min(max(values[column] * factor, np.float32(0)), np.float32(2))
    return features


@inner
def _period_of(ends: Floats, time: float, latest: int) -> int:
    return min(int(np.searchsorted(ends, time)), latest) if time > NO_TIME else -1


@inner
def _root(value: float | np.float32) -> np.float32:
    """A signed fourth root, flattened near zero. It evens out sizes as a logarithm would, and is far quicker."""
    size = np.sqrt(np.sqrt(np.abs(np.float32(value)) + np.float32(0.0016))) - np.float32(0.2)
    return np.float32(size if value >= 0 else -size)


@inner
def source_scores(
    tables: SignalTables, items: Ints, weights: Floats, token_weights: Floats, candidates: Ints, numbered: Ints
) -> Floats:
    """(`Source`, `Weighting`, candidates). `numbered` is room to work in, with a zero for each row."""
    count = len(candidates)
    scores, ranks = np.zeros((SOURCES, WEIGHTINGS, count), np.float32), np.empty(count, np.int32)
    for column in range(count):
        numbered[candidates[column]], ranks[column] = column + 1, rank_of(tables.ranks, candidates[column])

    # `found` has one pick's entry for each candidate, after a first entry that takes those of all other items.
    found, in_head = np.zeros(count + 1, np.float32), np.empty(count, np.uint32)
    for source in range(Source.RIDGE + 1):
        graph, head = tables.graphs[min(source, GRAPHS - 1)], tables.ease if source == Source.EASE else tables.ridge
        size, sums = len(head.steps), scores[source]
        for column in range(count):
            in_head[column] = ranks[column] if ranks[column] < size else 0
        for pick in range(len(items)):
            item, is_read = items[pick], False
            for weighting in range(WEIGHTINGS):
                is_read |= _IS_READ[source, weighting] and weights[pick, weighting] != 0
            if not is_read or item >= len(tables.counts):
                continue
            rank, step = unsigned(tables.ranks[item]), np.float32(1)
            if source < GRAPHS and graph.starts[item] < graph.starts[item + 1]:
                for column in range(count + 1):
                    found[column] = 0
                for entry in range(np.uint64(graph.starts[item]), np.uint64(graph.starts[item + 1])):
                    found[unsigned(numbered[unsigned(graph.columns[entry])])] = graph.values[entry]
            elif source >= GRAPHS and rank < size:
                step = head.steps[rank]
                for column in range(count):
                    found[column + 1] = head.numbers[rank, in_head[column]]
            else:
                continue
            for weighting in range(WEIGHTINGS):
                weight = step * weights[pick, weighting]
                if _IS_READ[source, weighting] and weight:
                    for column in range(count):
                        sums[weighting, column] += weight * found[column + 1]
        for weighting in range(WEIGHTINGS if source >= GRAPHS else 0):
            for column in range(count):
                sums[weighting, column] *= ranks[column] < size

    _token_cosines(tables, token_weights, candidates, scores)
    for source, table in ((Source.AUDIENCE.value, tables.audience), (Source.SEQUENCE.value, tables.sequence)):
        _embedding_cosines(table, _directions(table, tables.ranks, items, weights), ranks, scores[source])
    return scores


@inner
def _token_cosines(tables: SignalTables, token_weights: Floats, candidates: Ints, scores: Floats) -> None:
    squares, sums = np.zeros(WEIGHTINGS, np.float32), np.zeros((len(candidates), 2, WEIGHTINGS), np.float32)
    is_held = np.empty(len(token_weights), np.bool_)
    for token in range(len(token_weights)):
        is_held[token] = abs(token_weights[token, Weighting.ALL]) + abs(token_weights[token, Weighting.LIKING]) > 0
        if is_held[token]:
            for weighting in range(WEIGHTINGS):
                squares[weighting] += token_weights[token, weighting] ** 2
    trained, is_word = len(tables.counts), tables.is_word
    for first, (starts, tokens, values) in ((0, tables.tokens.by_item), (trained, tables.added_tokens)):
        for column in range(len(candidates) if len(token_weights) else 0):
            row = candidates[column] - first
            if 0 <= row < len(starts) - 1:
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    shared, value = unsigned(tokens[entry]), values[entry]
                    for weighting in range(WEIGHTINGS if is_held[shared] else 0):
                        sums[column, unsigned(is_word[shared]), weighting] += value * token_weights[shared, weighting]
    for part, source in enumerate((Source.LABELS.value, Source.WORDS.value)):
        for weighting in range(WEIGHTINGS):
            factor = np.float32(1 / np.sqrt(squares[weighting] + 1e-12))
            for column in range(len(candidates)):
                scores[source, weighting, column] = factor * sums[column, part, weighting]


@inner
def _directions(table: ByteRows, ranks: Ints, items: Ints, weights: Floats) -> Floats:
    """(`Weighting`, width): the weighted sum of the picks' embeddings, scaled to length one."""
    numbers, width = table.numbers, table.numbers.shape[1]
    vectors = np.zeros((WEIGHTINGS, width), np.float32)
    for weighting in range(WEIGHTINGS):
        vector, squares = vectors[weighting], np.float32(1e-30)
        for pick in range(len(items)):
            rank = rank_of(ranks, items[pick])
            if weights[pick, weighting] and rank < len(numbers):
                weight = weights[pick, weighting] * table.steps[rank]
                for axis in range(width):
                    vector[axis] += weight * np.float32(numbers[unsigned(rank), axis])
        for axis in range(width):
            squares += vector[axis] ** 2
        for axis in range(width):
            vector[axis] /= np.sqrt(squares)
    return vectors


@inner
def _embedding_cosines(table: ByteRows, directions: Floats, ranks: Ints, out: Floats) -> None:
    """Into zeros, (directions, ranks)."""
    numbers, count = table.numbers, len(ranks) if len(table.numbers) else 0
    rows = np.zeros((count, directions.shape[1]), np.float32)
    for column in range(count):
        if ranks[column] < len(numbers):
            rank, squares = unsigned(ranks[column]), np.float32(1e-9)
            for axis in range(rows.shape[1]):
                rows[column, axis] = numbers[rank, axis]
                squares += rows[column, axis] * rows[column, axis]
            factor = np.float32(1) / np.sqrt(squares)
            for axis in range(rows.shape[1]):
                rows[column, axis] *= factor
    add_product(directions, rows, out)


@inner
def _length(table: ByteRows, rank: int) -> float:
    squares = np.float32(0)
    for axis in range(table.numbers.shape[1]):
        squares += np.float32(table.numbers[unsigned(rank), axis]) ** 2
    return float(table.steps[rank] * np.sqrt(squares))


@compiled
def tail_features(tables: SignalTables, picks: WeighedPicks, stage: FirstStage, rows: Ints) -> Floats:
    """(`TailSignal`, rows), but for the popularity, which is the same for every user and is left at zero."""
    features, ranks = np.zeros((names.TAIL_SIGNALS, len(rows)), np.float32), np.empty(len(rows), np.int32)
    for column in range(len(rows)):
        place, ranks[column] = stage.places[unsigned(rows[column])], rank_of(tables.ranks, rows[column])
        features[TailSignal.FIRST_STAGE, column] = _root(stage.scores[unsigned(place)])
        features[TailSignal.CONTENT, column] = stage.content[unsigned(place)]
    directions, numbers = (
        _directions(tables.audience, tables.ranks, picks.items, picks.weights),
        tables.audience.numbers,
    )
    direction = np.empty(min(TAIL_WIDTH, directions.shape[1]), np.float32)
    for axis in range(len(direction)):
        direction[axis] = directions[Weighting.ALL, axis] + directions[Weighting.RECENT, axis]
    for column in range(len(rows)):
        if ranks[column] < len(numbers):
            rank, product, squares = unsigned(ranks[column]), np.float32(0), np.float32(1e-9)
            for axis in range(len(direction)):
                number = np.float32(numbers[rank, axis])
                product, squares = product + number * direction[axis], squares + number * number
            features[TailSignal.AUDIENCE, column] = product / np.sqrt(squares)
    return features


@compiled
def contributions(tables: SignalTables, picks: WeighedPicks, stage: FirstStage, item: int) -> Floats:
    """Each pick's part in an item's score in the first stage, with a little for how like the two items are."""
    parts, numbered = np.zeros(len(picks.items)), np.zeros(len(stage.places), np.int16)
    for pick in range(len(parts)):
        items, weights = picks.items[pick : pick + 1], picks.weights[pick : pick + 1]
        if items[0] == item or not weights[0, Weighting.ALL]:
            continue
        tokens = sum_tokens(tables, items, weights)
        scores = source_scores(tables, items, weights, tokens, np.full(1, item, np.int32), numbered)
        content = scores[Source.WORDS, Weighting.ALL, 0] + scores[Source.LABELS, Weighting.ALL, 0]
        for weighting in range(WEIGHTINGS):
            # A cosine is the same under any weighting, so the pick's weight is put back.
            scores[Source.WORDS, weighting, 0] = content * weights[0, weighting]
            for source in range(SOURCES):
                parts[pick] += stage.factors[source] * MIXES[source, weighting] * scores[source, weighting, 0]
        parts[pick] += 0.01 * scores[Source.AUDIENCE, Weighting.ALL, 0] / len(parts)
    return parts
