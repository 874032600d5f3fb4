"""The family of multi-task learners in Yu and Tresp's paper, behind one interface. docs/learners.md describes them."""

from functools import partial

from priorly.model.learners import (
    factorisation,
    feature_map,
    hierarchical,
    multi_task,
    parametric,
    single_task,
    trace_norm,
)
from priorly.model.learners.feature_map import FeatureMapOptions
from priorly.model.learners.interface import Estimates, Learner, NeedsFeatures, SharedModel, UserModel

__all__ = ["LEARNERS", "Estimates", "Learner", "NeedsFeatures", "SharedModel", "UserModel"]

LEARNERS = (
    Learner("Hierarchical GP", hierarchical.learn),
    Learner("Trace-norm kernel", trace_norm.learn),
    Learner("Max-margin factorisation", factorisation.learn),
    Learner("Feature map", partial(feature_map.learn, options=FeatureMapOptions())),
    Learner("Feature map, independent parts", partial(feature_map.learn, options=FeatureMapOptions(independent=True))),
    Learner("Feature map, own features", partial(feature_map.learn, options=FeatureMapOptions(own=True))),
    Learner("Regularised multi-task", multi_task.learn),
    Learner("Parametric Bayesian", parametric.learn),
    Learner("Single-task", single_task.learn),
)
