"""What a dataset must be before anything is learnt from it."""

from priorly.model.data.events import Dataset
from priorly.model.data.types import ModelError


def check_dataset(dataset: Dataset) -> None:
    """Raises `ModelError` with the cause."""
    values, scale, items = dataset.ratings.values, dataset.scale, len(dataset.features)
    if not scale.low < scale.high:
        raise ModelError(f"The scale must run from a lower rating to a higher, not {scale.low:g} to {scale.high:g}.")
    if len(values) and not (scale.low <= values.min() and values.max() <= scale.high):
        raise ModelError(f"Every rating must be a number from {scale.low:g} to {scale.high:g}.")
    for name, events in (("rating", dataset.ratings), ("interaction", dataset.interactions)):
        if len(events) and (events.items.min() < 0 or events.items.max() >= items):
            raise ModelError(f"Every {name} must be of one of the {items} items that have an entry in `features`.")
