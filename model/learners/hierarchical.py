"""The hierarchical Gaussian process of Yu and Tresp: the main model with nothing but the paper's parts."""

from dataclasses import dataclass

from priorly.model.data import Dataset, Floats, History, Ints
from priorly.model.learners.interface import Estimates
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.model import Posterior, RatingModel
from priorly.model.ratings.training import PAPER, train_rating_model


@dataclass(frozen=True)
class HierarchicalUser:
    posterior: Posterior

    def predict(self, items: Ints, at: Floats) -> Estimates:
        predictions = self.posterior.predict(items, at, distribution=True)
        return Estimates.of_predictions(predictions, self.posterior.model.levels)

    def scores(self, at: float) -> Floats:
        return self.posterior.means(at)


@dataclass(frozen=True)
class Hierarchical:
    model: RatingModel

    @property
    def settings(self) -> dict[str, float]:
        return {"EM steps": len(self.model.report.curve)}

    def fit_user(self, history: History) -> HierarchicalUser:
        return HierarchicalUser(self.model.posterior(history))


def learn(dataset: Dataset, heartbeat: Heartbeat) -> Hierarchical:
    return Hierarchical(train_rating_model(dataset, recipe=PAPER, progress=lambda stage, done: heartbeat()))
