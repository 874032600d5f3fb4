"""Item features of every kind as one sparse matrix of tokens."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from priorly.model.data import Features, FeatureType, FeatureValue, Floats, Ints
from priorly.model.data.features import infer_kind
from priorly.model.data.times import iso_seconds

MAX_TOKENS = 20_000
MAX_TOKENS_A_VALUE = 200
MAX_GROUPS = 8
"""The most filled features get a kernel weight each; the others share the last one."""

_VOCABULARY_ITEMS = 50_000
_KNOTS = 32
# A number lies in two overlapping bins of each width, so that nearer numbers share more tokens.
_BINS = [(width, shift) for width in (2, 4, 8, 16, 32) for shift in (0, width // 2)]
_ORDERED = (FeatureType.NUMBER, FeatureType.DATE)
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Vocabulary:
    """The tokens seen in training. Only their hashes are kept."""

    names: tuple[str, ...]
    kinds: tuple[str, ...]
    knots: dict[str, list[float]]
    """For each feature of numbers or dates, the values that cut it into bins."""
    hashes: NDArray[np.uint64]
    """Sorted; one a column."""
    owners: Ints
    """The feature of each column, as a place in `names`."""
    rarity: Floats
    """The inverse document frequency of a word, and 1 for any other token."""

    @classmethod
    def of(cls, features: Sequence[Features], kinds: Mapping[str, FeatureType]) -> Vocabulary:
        """Learn from the first items of `features`. A token of a single item relates it to nothing, and is dropped."""
        features = features[:_VOCABULARY_ITEMS]
        filled = Counter(name for item in features for name in item)
        names = sorted(filled, key=lambda name: (-filled[name], name))
        found: list[tuple[int, int, int]] = []
        chosen, knots = [], {}
        for owner, name in enumerate(names):
            values = [item[name] for item in features if name in item]
            chosen.append(kinds.get(name) or infer_kind(values))
            if chosen[-1] in _ORDERED:
                numbers = (_as_number(value, chosen[-1]) for value in values)
                knots[name] = _knots([number for number in numbers if isinstance(number, int | float)])
            seen: Counter[str] = Counter()
            for value, times in Counter(map(_hashable, values)).items():
                seen.update(_tokens(value, chosen[-1], knots.get(name, [])) * times)
            found += [(count, _hash(name, token), owner) for token, count in seen.items() if count > 1]
        found = sorted(sorted(found, reverse=True)[:MAX_TOKENS], key=lambda entry: entry[1])
        counts, hashes, owners = np.array(found, np.uint64).reshape(-1, 3).T
        is_text = np.array([kind == FeatureType.TEXT for kind in chosen], bool)[owners.astype(int)]
        rarity = np.where(is_text, np.log1p(len(features) / counts), 1).astype(np.float32)
        return cls(tuple(names), tuple(map(str, chosen)), knots, hashes.copy(), owners.astype(np.int32), rarity)

    def encode(self, features: Sequence[Features]) -> csr_array:
        """One row an item. Each feature that an item has is a part of its row of length one."""
        width = len(self.hashes)
        if not width:
            return csr_array(np.zeros((len(features), 0), np.float32))
        kinds = dict(zip(self.names, self.kinds, strict=True))
        known: dict[tuple[str, object], list[int]] = {}
        hashes: list[int] = []
        ends = []
        for item in features:
            for name, value in item.items():
                if name in kinds:
                    key = name, _hashable(value)
                    if key not in known:
                        known[key] = [_hash(name, t) for t in _tokens(value, kinds[name], self.knots.get(name, []))]
                    hashes += known[key]
            ends.append(len(hashes))
        wanted = np.array(hashes, np.uint64)
        rows = np.repeat(np.arange(len(features)), np.diff(np.array([0, *ends])))
        columns = np.minimum(np.searchsorted(self.hashes, wanted), width - 1)
        seen = self.hashes[columns] == wanted
        rows, columns = rows[seen], columns[seen]
        weights = self.rarity[columns]
        _, part = np.unique(rows * len(self.names) + self.owners[columns], return_inverse=True)
        weights = weights / np.sqrt(np.bincount(part, weights**2))[part]
        return csr_array((weights.astype(np.float32), (rows, columns)), shape=(len(features), width))

    def columns_of(self, item: Features) -> list[int]:
        """The columns that `encode` fills for one item, in order. Its whole row follows from them."""
        columns = self._columns
        hashes = (
            _hash(name, token)
            for name, kind in zip(self.names, self.kinds, strict=True)
            if name in item
            for token in _tokens(item[name], kind, self.knots.get(name, []))
        )
        return sorted({columns[hash_] for hash_ in hashes if hash_ in columns})

    @cached_property
    def _columns(self) -> dict[int, int]:
        return {hash_: column for column, hash_ in enumerate(self.hashes.tolist())}

    def groups(self) -> Iterator[tuple[str, Ints]]:
        """The name and columns of each group of features that gets a kernel weight of its own."""
        used = np.unique(self.owners)
        alone = used if len(used) <= MAX_GROUPS else used[: MAX_GROUPS - 1]
        for owner in alone:
            yield self.names[owner], np.flatnonzero(self.owners == owner)
        if len(alone) < len(used):
            yield "other features", np.flatnonzero(self.owners > alone[-1])


def _hashable(value: FeatureValue) -> float | str | tuple[str, ...]:
    return value if isinstance(value, str | int | float) else tuple(value)


def _as_number(value: FeatureValue, kind: str) -> FeatureValue:
    """A date as epoch seconds, and anything else as it is."""
    if kind == FeatureType.DATE and isinstance(value, str) and not math.isnan(seconds := iso_seconds(value.upper())):
        return seconds
    return value


def _knots(values: list[float]) -> list[float]:
    """Quantiles, so that neither the unit nor an outlier matters."""
    finite = np.array(values, float)
    finite = finite[np.isfinite(finite)]
    if not len(finite):
        return []
    # Half go by distinct values, or a crowded range would leave none for the rest.
    shares = np.arange(1, _KNOTS) / _KNOTS
    by_item = np.quantile(finite, shares[::2], method="lower")
    by_value = np.quantile(np.unique(finite), shares[1::2], method="lower")
    return sorted(map(float, [*by_item, *by_value]))


def _tokens(value: FeatureValue, kind: str, knots: list[float]) -> list[str]:
    if isinstance(value := _as_number(value, kind), int | float):
        if kind not in _ORDERED:
            return [f"{value:.17g}"]
        place = bisect_left(knots, value)
        return [f"{width} {shift} {(place + shift) // width}" for width, shift in _BINS]
    if not isinstance(value, str):
        return list(dict.fromkeys(map(str, islice(value, MAX_TOKENS_A_VALUE))))
    if kind == FeatureType.TEXT:
        return list(dict.fromkeys(_WORD.findall(value[: 20 * MAX_TOKENS_A_VALUE].casefold())))[:MAX_TOKENS_A_VALUE]
    return [value]


@lru_cache(1 << 15)
def _hash(name: str, token: str) -> int:
    return int.from_bytes(blake2b(f"{name}\0{token}".encode(errors="replace"), digest_size=8).digest())
