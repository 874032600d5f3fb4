"""How text, networks, vocabularies and named columns are put into arrays, and read from them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import ModelError
from priorly.model.features.segments import Segments
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.network import Activation, Network

type Arrays = dict[str, NDArray[Any]]


def json_array(value: Any) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def network_arrays(prefix: str, network: Network, inputs: Sequence[str]) -> Arrays:
    return {
        f"{prefix}/input_names": json_array(list(inputs)),
        f"{prefix}/input_min": network.low,
        f"{prefix}/input_max": network.high,
        f"{prefix}/input_weights": network.first,
        f"{prefix}/biases": network.bias,
        f"{prefix}/output_weights": network.second,
    }


def vocabulary_arrays(prefix: str, vocabulary: Vocabulary) -> Arrays:
    return {
        f"{prefix}/feature_names": json_array(vocabulary.names),
        f"{prefix}/feature_types": json_array(vocabulary.kinds),
        f"{prefix}/bin_edges": json_array(vocabulary.knots),
        f"{prefix}/blake2b": vocabulary.hashes,
        f"{prefix}/feature_places": vocabulary.owners,
        f"{prefix}/idf": vocabulary.rarity,
    }


def segment_arrays(prefix: str, segments: Segments) -> Arrays:
    return vocabulary_arrays(f"{prefix}/tokens", segments.vocabulary) | {
        f"{prefix}/coefficients": segments.coefficients,
        f"{prefix}/strengths": segments.strengths,
    }


@dataclass(frozen=True)
class Reader:
    arrays: Mapping[str, NDArray[Any]]

    def has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self.arrays)

    def array(self, key: str) -> NDArray[Any]:
        if key not in self.arrays:
            raise ModelError(f"The stored model is damaged: it has no {key!r}.")
        # A plain view: indexing through the memmap subclass costs microseconds a call.
        return np.asarray(self.arrays[key])

    def json(self, key: str) -> Any:
        return json.loads(self.array(key).tobytes())

    def by_name(self, key: str, names_key: str, wanted: Sequence[str], axis: int = 0) -> NDArray[Any]:
        """An array whose first entries along `axis` have the names under `names_key`, with those in the order wanted.

        It is copied only if the order differs.
        """
        array, names = self.array(key), self.json(names_key)
        if names == list(wanted):
            return array
        if different := set(names) ^ set(wanted):
            raise ModelError(f"The stored model and this release differ in {names_key!r}: {sorted(different)}.")
        return array.take([*map(names.index, wanted), *range(len(names), array.shape[axis])], axis)

    def vocabulary(self, prefix: str) -> Vocabulary:
        return Vocabulary(
            names=tuple(self.json(f"{prefix}/feature_names")),
            kinds=tuple(self.json(f"{prefix}/feature_types")),
            knots=self.json(f"{prefix}/bin_edges"),
            hashes=self.array(f"{prefix}/blake2b"),
            owners=self.array(f"{prefix}/feature_places"),
            rarity=self.array(f"{prefix}/idf"),
        )

    def segments(self, prefix: str) -> Segments | None:
        if not self.has(f"{prefix}/"):
            return None
        arrays = (self.array(f"{prefix}/{key}") for key in ("coefficients", "strengths"))
        return Segments(self.vocabulary(f"{prefix}/tokens"), *arrays)

    def network(self, prefix: str, activation: Activation, inputs: Sequence[str]) -> Network:
        low, high, first = (
            self.by_name(f"{prefix}/{key}", f"{prefix}/input_names", inputs)
            for key in ("input_min", "input_max", "input_weights")
        )
        bias, second = self.array(f"{prefix}/biases"), self.array(f"{prefix}/output_weights")
        return Network(activation, low, high, first, bias, second)
