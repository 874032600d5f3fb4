"""Ratings to score that come from a file. They are read as an import would read them, and are not stored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Ints, Ratings, pair_keys
from priorly.model.data.conflicts import winners
from priorly.model.data.text import quoted
from priorly.model.evaluation import TrainTestSplit
from priorly.service.cli.files import input_name, open_input
from priorly.service.errors import Invalid, OutOfScale
from priorly.service.files.bad_rows import counted
from priorly.service.files.importing import read_ratings_file
from priorly.service.files.options import ImportOptions
from priorly.service.store.dataset import DatasetSnapshot


def trial_from_file(
    snapshot: DatasetSnapshot, user_names: Sequence[str], path: Path, options: ImportOptions, now: float
) -> tuple[TrainTestSplit, list[str]]:
    """The trial, and what a reader of its figures should know about the file."""
    stored = snapshot.dataset
    name = input_name(path)
    try:
        with open_input(path) as file:
            read = read_ratings_file(file, name, options, stored.scale, now, lambda done: None)
    except OutOfScale as error:
        # An import's advice, to change the scale, does not apply.
        rows = "".join(f"\n  {fault.detail}" for fault in error.faults)
        raise Invalid(
            f"{name} does not fit the scale of the stored ratings.{rows}\n"
            "Give its scale with --from-scale, name a value that means no rating with --unrated, "
            "or leave a few such rows out with --skip-bad."
        ) from None
    if not read.ratings.rows:
        raise Invalid(f"{name} has no ratings to score.")
    batch = read.ratings.as_one()
    users, items = _rows(batch.user_names, user_names), _rows(batch.item_names, snapshot.item_names)
    if (items >= len(snapshot.item_names)).all():
        raise Invalid(
            f"No item of {name} is stored, so there is nothing to predict from. Its ids look like "
            f"{quoted(batch.item_names[0])}, and the stored ones like {quoted(snapshot.item_names[0])}."
        )
    held = Ratings(users[batch.users], items[batch.items], batch.values, batch.times)
    held = held[winners(pair_keys(held), held.times)]
    repeated, is_outside = (
        len(batch) - len(held),
        (snapshot.sampled_users <= held.users) & (held.users < len(user_names)),
    )
    held = held[~is_outside]
    unknown = held.items >= len(snapshot.item_names)
    trial = TrainTestSplit.against(
        stored, Ratings(held.users, np.where(unknown, UNKNOWN_ITEM, held.items), held.values, held.times)
    )
    counts = {
        "Stored too, and so left out of what was learnt from": len(stored.ratings) - len(trial.known.ratings),
        "By users who are not stored": int((held.users >= len(user_names)).sum()),
        "Of items that are not stored": int(unknown.sum()),
        "Repeated, and scored once": repeated,
        "By users outside the sample, and not scored": int(is_outside.sum()),
        "Bad, and left out": read.bad_rows.count,
    }
    return trial, [*read.notes, *(f"{what}: {counted(count, 'rating')}." for what, count in counts.items() if count)]


def _rows(names: Sequence[str], stored: Sequence[str]) -> Ints:
    """Names that are not stored get rows after the stored ones."""
    rows = {name: row for row, name in enumerate(stored)}
    return np.array([rows.setdefault(name, len(rows)) for name in names], np.int32)
