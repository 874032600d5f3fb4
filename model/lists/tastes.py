"""What is worth keeping about a user between requests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from priorly.model.data import History
from priorly.model.ratings.model import Posterior

if TYPE_CHECKING:
    from priorly.model.model import Model


@dataclass(frozen=True)
class Taste:
    """It holds for one model and one history, at any time."""

    history: History
    posterior: Posterior


def taste(model: "Model", history: History) -> Taste:
    return Taste(history, model.ratings.posterior(history))
