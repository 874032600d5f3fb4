"""The signals of the pick model, worked out plainly with dense matrices."""

from itertools import groupby

import numpy as np

from priorly.model.data import Ratings
from priorly.model.picks.events import NO_TIME, RATED, Picks
from priorly.model.picks.signals import first_stage
from priorly.model.picks.signals.names import SCORES, SHARES, Source, Weighting
from priorly.model.picks.signals.tables import YEAR


def picks_of(history):
    ratings = Ratings(np.zeros(len(history.items), int), history.items, history.values, history.times)
    picks = Picks.of(ratings, history.interactions)
    return picks[np.lexsort((picks.kinds, picks.items, picks.times))]


def root(values):
    return np.sign(values) * ((np.abs(values) + 0.0016) ** 0.25 - 0.2)


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def fade(seconds):
    return round(float(np.exp(-max(seconds, 0) / YEAR)), 2)


def idle(picks, at):
    seconds = min(max(at - picks.times[-1], 0), 6 * YEAR) if len(picks) and picks.times[-1] > NO_TIME else 6 * YEAR
    return 60 * np.expm1(np.rint(4 * np.log1p(seconds / 60)) / 4)


def weights(tables, picks, at, size):
    """(rows, `Weighting`)."""
    found, rated = np.zeros((size, len(Weighting))), picks.kinds == RATED
    ratings = dict(zip(picks.items[rated], picks.values[rated], strict=True))
    disliked = [item for item, rating in ratings.items() if rating <= tables.disliked]
    liked = [pick for pick in reversed(range(len(picks))) if picks.items[pick] not in disliked]
    for time, group in groupby(enumerate(liked), lambda entry: picks.times[entry[1]]):
        back, members = map(np.array, zip(*group, strict=True))
        for pick in members:
            row, strength = found[picks.items[pick]], tables.kind_weights[picks.kinds[pick]]
            row[Weighting.ALL] = max(row[Weighting.ALL], strength)
            if time > NO_TIME:
                by_place = np.mean([np.exp(-back / 10), np.exp(-back / 2), back == 0, back == 1, back == 2], axis=1)
                by_time = np.exp((time - picks.times[-1]) / tables.memory)
                row[Weighting.TIME :] += fade(idle(picks, at)) * strength * np.array([by_time, *by_place])
    found = np.where(found < 0.01, 0, np.minimum(found, np.sqrt(found)))
    amounts = {item: np.log1p(picks.values[picks.items == item].sum()) for item in set(picks.items) - set(ratings)}
    for group in (ratings, amounts):
        values = np.array(list(group.values()), float)
        if len(values) and values.std() > 1e-6:
            found[list(group), Weighting.LIKING] = (values - values.mean()) / (1.5 * values.std())
    found[disliked] = np.minimum(found[disliked], 0)
    return found


class DenseSignals:
    """A model's tables as matrices over all rows, the added ones too."""

    def __init__(self, tables):
        self.tables, trained, width = tables, len(tables.counts), len(tables.is_word)
        self.tokens = np.vstack([rows.matrix(width).toarray() for rows in (tables.tokens.by_item, tables.added_tokens)])
        self.size = size = len(self.tokens)
        self.counts = np.pad(tables.counts, (0, size - trained))
        self.matrices = [np.pad(graph.matrix(trained).toarray(), (0, size - trained)) for graph in tables.graphs]
        for table in (tables.ease, tables.ridge):
            head, matrix = tables.rows[: len(table.steps)], np.zeros((size, size))
            matrix[np.ix_(head, head)] = table.numbers * table.steps[:, None]
            self.matrices.append(matrix)
        self.embeddings = [np.zeros((size, table.numbers.shape[1])) for table in (tables.audience, tables.sequence)]
        for vectors, table in zip(self.embeddings, (tables.audience, tables.sequence), strict=True):
            vectors[tables.rows[: len(table.steps)]] = table.numbers * table.steps[:, None]

    def scores(self, by_pick):
        """(`Source`, `Weighting`, rows)."""
        profile, is_word = unit(by_pick.T @ self.tokens), self.tables.is_word
        return np.array(
            [by_pick.T @ matrix for matrix in self.matrices]
            + [profile[:, part] @ self.tokens[:, part].T for part in (is_word, ~is_word)]
            + [unit(by_pick.T @ vectors) @ unit(vectors).T for vectors in self.embeddings]
        )

    def first_stage(self, by_pick, own, at):
        """By row, for a vocabulary so small that every token is looked up."""
        total, others = np.zeros(self.size), np.setdiff1d(np.arange(self.size), own)
        trained = self.tokens * (np.arange(self.size) < len(self.tables.counts))[:, None]
        for source, matrix in enumerate([*self.matrices, self.tokens @ trained.T]):
            raw = np.maximum(by_pick @ first_stage.MIXES[source] @ matrix, 0)
            if raw[others].max() > 0:
                total += first_stage.PARTS[source] * raw / raw[others].max()
        ladder, trends = 0.3 / np.sqrt(1 + np.arange(first_stage.CANDIDATES + len(own)) / 4), self.tables.trends
        total[self.tables.rows[: len(ladder)]] += 0.3 * ladder
        if (period := self.period(at)) >= 0:
            total[trends.leaders[period]] += fade(at - trends.ends[period]) * ladder[: trends.leaders.shape[1]]
        return total

    def period(self, at):
        return int((self.tables.trends.ends < at).sum()) - 1

    def features(self, picks, at, candidates):
        """By name, for each candidate."""
        by_pick = weights(self.tables, picks, at, self.size)
        scores, stage = self.scores(by_pick), self.first_stage(by_pick, np.unique(picks.items), at)
        scores, is_other = scores[..., candidates], ~np.isin(candidates, picks.items)
        found = {}
        for source, weighting in SCORES:
            name, values = f"{Source(source).name}/{Weighting(weighting).name}".lower(), scores[source, weighting]
            found[name] = values if source >= Source.WORDS else root(values)
            if (source, weighting) in SHARES:
                found[f"{name}/share"] = np.clip(values / max(values[is_other].max(), 1e-9), 0, 2)
        is_own = picks.items == candidates[:, None]
        with np.errstate(invalid="ignore"):
            ages = np.nan_to_num(picks.times[-1:] - picks.times, nan=np.inf) + idle(picks, at)
        trends, lifts, period = self.tables.trends, np.zeros(self.size), self.period(at)
        if period >= 0:
            lifts[self.tables.rows[: trends.lifts.shape[1]]] = trends.lifts[period, :, 0] * fade(
                at - trends.ends[period]
            )
        return found | {
            "item/first_stage": root(stage[candidates]),
            "item/popularity": np.log(self.counts[candidates] + 0.5),
            "item/unpicked": self.counts[candidates] == 0,
            "item/quick_trend": 0.04 * lifts[candidates],
            "own/count": is_own.sum(axis=1) ** 0.25,
            "own/in_month": (is_own @ np.exp(-ages / (30 * 86_400))) ** 0.25,
            "own/amount": np.log1p(is_own @ np.where(picks.kinds == RATED, 1, picks.values)),
            "own/rated": is_own @ (picks.kinds == RATED),
        }

    def chances(self, ranker, reading):
        """By row, before the candidates and the tail are put in order."""
        (weighed, stage, features), trained = reading, len(self.tables.counts)
        by_pick, popularity = np.zeros((self.size, len(Weighting))), self.counts + 0.5
        by_pick[weighed.items] = weighed.weights
        audience = self.embeddings[0]
        direction = unit(by_pick.T @ audience)[[Weighting.ALL, Weighting.RECENT], :64].sum(axis=0)
        signals = np.log(popularity), root(stage.scores[stage.places]), stage.content[stage.places]
        tail = popularity * np.exp(ranker.tail_weights @ [*signals, unit(audience[:, :64]) @ direction])
        is_tail = (np.arange(self.size) < trained) & ~np.isin(np.arange(self.size), [*stage.candidates, *weighed.items])
        chances = is_tail * tail * popularity[is_tail].sum() / tail[is_tail].sum()
        inputs = np.column_stack([features.T, np.tile(weighed.user, (features.shape[1], 1))])
        chances[stage.candidates] = popularity[stage.candidates] * np.exp(ranker.network(inputs)[:, 0].clip(-25, 25))
        cosines = self.tokens @ unit(by_pick @ first_stage.MIXES[Source.WORDS] @ self.tokens)
        curve = np.interp(np.sqrt(cosines), np.linspace(0, 1, len(ranker.new_item_curve)), ranker.new_item_curve)
        own, others = np.split(stage.candidates, [stage.own_candidates])
        unpicked = others[self.counts[others] == 0]
        chances[unpicked] = np.maximum(chances[unpicked], np.exp(curve[unpicked]) * popularity[:trained].sum())
        if len(rest := np.setdiff1d(weighed.items, own)):
            chances[rest] = 0.5 * chances[own].min() * tail[rest] / tail[weighed.items].max()
        chances = np.minimum(chances / chances[:trained].sum(), 1)
        return np.where(chances > 0, chances, np.exp(curve))
