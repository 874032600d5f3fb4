"""What a training says about its pick model."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class PickReport:
    """But for `note`, the fields' names are the keys of the report's JSON."""

    personal: bool = False
    """False where the chance to pick is each item's popularity."""
    log_loss: float | None = None
    """Of the ranker, on held-out picks that it was not fitted to."""
    popularity_log_loss: float | None = None
    hit_rate: float | None = None
    """How often a held-out user's next new pick was among the ten likeliest, in `tested_lists` lists."""
    popularity_hit_rate: float | None = None
    tested_lists: int | None = None
    kind_weights: dict[str, float] | None = None
    """How much a pick of each kind counts, against the kind that counts most."""
    note: str | None = None
    """Why the chances are not personal."""

    def to_json(self) -> dict[str, Any]:
        """The figures that there are."""
        return {name: value for name, value in asdict(self).items() if value is not None and name != "note"}
