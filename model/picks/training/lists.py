"""The lists that the ranker is fitted to: held-out picks among a sample of their request's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.compiled import compiled
from priorly.model.numerics.threads import Threads, slices
from priorly.model.picks.chances import tail_popularity
from priorly.model.picks.ranker import CURVE_STEPS
from priorly.model.picks.signals.features import tail_features
from priorly.model.picks.signals.names import FEATURES, TAIL_FEATURES, TailSignal
from priorly.model.picks.signals.reading import OwnPicks, read
from priorly.model.picks.signals.tables import PRIOR_COUNT, SignalTables
from priorly.model.picks.training import new_items
from priorly.model.picks.training.folds import PickFold

KEPT = 48
"""The candidates that a list keeps."""
SOON = 0.3
"""The weight of the picks that came soon after the next, all together, against the next."""
TAIL_LISTS, TAIL_SAMPLE = 4000, 24
"""So many of a fold's requests may also give a pick of the tail, among so many other items of it."""
AS_NEW = 0.2
"""The share of the histories that were cut short whose items are given as new ones, known by their features alone."""
CHUNK, _CODED_FROM = 250, 4
"""The requests in one piece of work, and the pieces that the range of each feature is taken from."""
PADDING = -60.0
"""The offset of a place in a list that holds no candidate."""


@dataclass(frozen=True)
class TrainingLists:
    """Each list has a last outcome beyond its candidates, with a log chance of zero: that the pick is in the tail."""

    features: Floats | Ints
    """(lists, candidates, features)."""
    offsets: Floats
    """(lists, candidates): the log of popularity against the tail's, over the rate at which it was sampled."""
    next_picks: Floats
    """(lists, candidates + 1): each outcome's weight as the next pick."""
    soon_picks: Floats
    users: Ints

    @classmethod
    def join(cls, parts: Sequence[TrainingLists]) -> TrainingLists:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def blank(cls, lists: int, candidates: int, features: int) -> TrainingLists:
        inputs, offsets = np.zeros((lists, candidates, features), np.float32), np.full((lists, candidates), PADDING)
        next_picks, soon_picks = np.zeros((2, lists, candidates + 1), np.float32)
        return cls(inputs, offsets.astype(np.float32), next_picks, soon_picks, np.zeros(lists, np.int32))

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, lists: Bools | Ints | slice) -> TrainingLists:
        return TrainingLists(*(getattr(self, field.name)[lists] for field in fields(self)))


@dataclass(frozen=True)
class ByteCoding:
    """Features are kept as bytes, for a quarter of the memory: `low` + (byte + 127) × `step`."""

    low: Floats
    step: Floats

    @classmethod
    def of(cls, lists: TrainingLists) -> ByteCoding:
        features = lists.features[lists.offsets > PADDING]
        low, high = features.min(axis=0, initial=np.inf), features.max(axis=0, initial=-np.inf)
        low, high = np.where(low <= high, [low, high], 0).astype(np.float32)
        return cls(low, (high - low) / 254)

    def encode(self, lists: TrainingLists) -> TrainingLists:
        numbers = (lists.features - self.low) / np.maximum(self.step, 1e-20) - 127
        coded = np.rint(numbers.clip(-127, 127, out=numbers), out=numbers).astype(np.int8)
        return TrainingLists(coded, lists.offsets, lists.next_picks, lists.soon_picks, lists.users)


class FoldPart(NamedTuple):
    """What some of a fold's requests give to learn from."""

    lists: TrainingLists
    tail: TrainingLists
    new_items: Floats
    """As `new_items.tally` makes it."""


class ListMaker:
    """For one fold. `tables` have not seen its hidden picks."""

    def __init__(self, tables: SignalTables, fold: PickFold) -> None:
        self._tables, self._fold = tables, fold
        self._with_copies = tables._replace(added_tokens=tables.tokens.by_item)
        """Every item has a copy that came after the training."""
        self._popularity = tables.counts + np.float32(PRIOR_COUNT)
        self._cumulative = np.cumsum(self._popularity, dtype=float)

    def lists(self, coding: ByteCoding | None, threads: Threads) -> tuple[list[FoldPart], ByteCoding]:
        """Unless a coding is given, it is made from the first lists."""
        chunks, first = slices(len(self._fold.requests), CHUNK), list[FoldPart]()
        if coding is None:
            first = list(threads.map(self._chunk, chunks[:_CODED_FROM]))
            coding = ByteCoding.of(TrainingLists.join([part.lists for part in first]))

        def coded(part: FoldPart) -> FoldPart:
            return part._replace(lists=coding.encode(part.lists))

        later = threads.map(lambda chunk: coded(self._chunk(chunk)), chunks[len(first) :])
        return [*map(coded, first), *later], coding

    def _chunk(self, chunk: slice) -> FoldPart:
        requests, picks, popularity = self._fold.requests[chunk], self._fold.picks, self._popularity
        rng, total = np.random.default_rng(chunk.start), self._cumulative[-1]
        lists = TrainingLists.blank(len(requests), KEPT, len(FEATURES))
        tail = TrainingLists.blank(len(requests), TAIL_SAMPLE + 1, len(TAIL_FEATURES))
        tallies, lots = np.zeros((2, CURVE_STEPS + 1)), np.random.default_rng([1, chunk.start]).random(len(requests))
        compared = rng.integers(len(popularity), size=(len(requests), new_items.COMPARED), dtype=np.int32)
        is_tail = np.ones(2 * len(popularity), bool)
        for place, (first, start, stop, next_stop, soon_stop, at) in enumerate(requests):
            is_new = first < start and lots[place] < AS_NEW and len(self._tables.is_word) > 0
            tables, items = (
                (self._with_copies if is_new else self._tables),
                picks.items[start:stop] + is_new * len(popularity),
            )
            own = OwnPicks(items, picks.times[start:stop], picks.kinds[start:stop], picks.values[start:stop])
            weighed, stage, features = read(tables, own, at)
            following, own_items = picks.items[stop:next_stop], len(weighed.items)
            new_items.tally(
                tables.tokens.by_item, stage.query, compared[place], following, stage.places, own_items, tallies
            )
            # Where nobody picks an item twice, one that the user has picked is no negative, even if it was cut.
            barred = picks.items[first : first if tables.has_repeats else stop]
            barred = np.append(barred, items) if is_new else barred
            others = stage.candidates[stage.own_candidates :]
            rest = max(tail_popularity(tables.counts, total, weighed.items, others), 1e-2)
            lists.users[place] = picks.users[stop]
            missed = _fill(
                stage.candidates, barred, stage.own_candidates, stage.places, own_items, features,
                weighed.user, popularity, rest, following, picks.items[next_stop:soon_stop],
                rng.random(), lists.features[place], lists.offsets[place], lists.next_picks[place],
                lists.soon_picks[place],
            )  # fmt: skip
            if missed >= 0 and chunk.start < TAIL_LISTS:
                drawn = self._cumulative.searchsorted(rng.random(TAIL_SAMPLE) * total)
                is_tail[stage.candidates] = is_tail[weighed.items] = False
                rows = np.append(missed, drawn[is_tail[drawn]]).astype(np.int32)
                is_tail[stage.candidates] = is_tail[weighed.items] = True
                inputs = tail.features[place, : len(rows)]
                inputs[:] = tail_features(tables, weighed, stage, rows).T
                inputs[:, TailSignal.POPULARITY] = np.log(popularity[rows])
                # The offset is so high that the last outcome, which means nothing here, gets no chance.
                tail.offsets[place, : len(rows)], tail.next_picks[place, 0] = -PADDING / 2, 1
        return FoldPart(lists[lists.next_picks.sum(axis=1) > 0], tail[tail.next_picks.sum(axis=1) > 0], tallies)


@compiled
def _fill(
    candidates: Ints, barred: Ints, own_candidates: int, places: Ints, own: int, features: Floats, user: Floats,
    popularity: Floats, rest: float, next_items: Ints, soon_items: Ints, lot: float,
    inputs: Floats, offsets: Floats, next_picks: Floats, soon_picks: Floats,
) -> int:  # fmt: skip
    """Fill one list from the candidates that are not `barred`. Returns a next pick that is in the tail, or −1."""
    count, room, missed = len(candidates), len(offsets), -1
    found, targets = np.zeros((2, count + 1), np.float32), 0
    for part, items in enumerate((next_items, soon_items)):
        # A basket, or many hidden picks, count as the root of their number. Of very many, the first stand for all.
        items, weight = items[: room // (2 + 2 * part)], SOON if part else 1.0
        for item in items:
            column = 0
            while column < count and candidates[column] != item:
                column += 1
            if column == count and 0 < places[item] <= own:
                continue  # The user's own items are no part of the tail.
            missed = item if column == count and not part else missed
            targets += column < count and not found[0, column] and not found[1, column]
            found[part, column] += weight * np.sqrt(min(len(next_items), room // 2)) / len(items)

    # The others are sampled systematically, those that the first stage put higher more often.
    rates, is_barred = np.zeros(count), np.zeros(len(places), np.bool_)
    for item in barred:
        is_barred[item] = True
    for column in range(count):
        if not found[0, column] and not found[1, column] and not is_barred[candidates[column]]:
            rates[column] = 1 / np.sqrt(4 + (column if column < own_candidates else column - own_candidates))
    scale, size = 0.0, 0
    for _ in range(4):
        capped, free = 0, 1e-9
        for rate in rates:
            capped, free = (capped + 1, free) if scale * rate >= 1 else (capped, free + rate)
        scale = max(scale, (room - targets - capped) / free)
    for column in range(count):
        share = 1.0 if found[0, column] or found[1, column] else min(scale * rates[column], 1.0)
        lot += share
        if lot >= 1 and size < room:
            lot -= 1
            for feature in range(len(features)):
                inputs[size, feature] = features[feature, column]
            for feature in range(len(user)):
                inputs[size, len(features) + feature] = user[feature]
            offsets[size] = np.log(popularity[candidates[column]] / rest / share)
            next_picks[size], soon_picks[size] = found[0, column], found[1, column]
            size += 1
    next_picks[room], soon_picks[room] = found[0, count], found[1, count]
    return missed
