"""What the model learns from and conditions on, and the one reading of an id, a time and a feature."""

from priorly.model.data.answers import Basis, Seen, Strategy
from priorly.model.data.events import (
    Dataset,
    Events,
    History,
    InteractionKind,
    Interactions,
    Ratings,
    packed_pairs,
    pair_keys,
)
from priorly.model.data.features import LABEL_LENGTH, Features, FeatureType, FeatureValue
from priorly.model.data.scale import Scale
from priorly.model.data.types import UNKNOWN_ITEM, Bools, Floats, Ints, ModelError

__all__ = [
    "LABEL_LENGTH",
    "UNKNOWN_ITEM",
    "Basis",
    "Bools",
    "Dataset",
    "Events",
    "FeatureType",
    "FeatureValue",
    "Features",
    "Floats",
    "History",
    "InteractionKind",
    "Interactions",
    "Ints",
    "ModelError",
    "Ratings",
    "Scale",
    "Seen",
    "Strategy",
    "packed_pairs",
    "pair_keys",
]
