"""The lists of one request, which share what is worked out about its users."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from priorly.model.data import Bools, Ints, Seen
from priorly.model.lists.answers import Profile
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.ranking import Ranking, rank
from priorly.model.lists.seen import eligible_rows
from priorly.model.lists.selection import Selection
from priorly.model.lists.shortlist import USUAL, Shortlist, can_shortlist, search
from priorly.model.lists.similar import ScoredRows
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior


@dataclass
class Lister:
    """For one user or a group, at one time. Nothing is worked out before a list needs it."""

    model: Model
    demand: Demand
    group: Sequence[Profile]
    at: float
    shares: bool = False
    """Whether several lists will be asked for, so that a shortlist pays."""
    shortlists: dict[Seen, Shortlist] = field(default_factory=dict)
    """It may start with some that were worked out earlier."""
    _searched: set[Seen] = field(default_factory=set)

    def eligible(self, spec: ListSpec) -> Bools:
        return eligible_rows([user.history for user in self.group], spec.seen, len(self.model))

    def rank(self, spec: ListSpec, selection: Selection, arrivals: Ints, similar: ScoredRows | None) -> Ranking:
        """`arrivals` and `similar` are as `ranking.rank` takes them."""
        is_plain = len(self.group) == 1 and not selection.rules.pins and can_shortlist(self.model, spec)
        if is_plain and (page := self._by_shortlist(spec, selection)):
            return page
        eligible = self.eligible(spec)
        return rank(
            self.model,
            self._posteriors,
            selection.allowed & eligible,
            spec.n,
            at=self.at,
            strategy=spec.strategy,
            diversity=spec.diversity,
            max_variance=spec.max_variance,
            seed=self._seed(spec.seed),
            arrivals=arrivals,
            eligible=eligible,
            demand=self.demand,
            chances=self._chances,
            boosts=selection.boosts,
            rules=selection.rules,
            similar=similar,
        )

    def _by_shortlist(self, spec: ListSpec, selection: Selection) -> Ranking | None:
        """After one search, a list that the shortlist cannot tell is left to the ranking that shares a posterior."""
        page = shortlist.page(self.model, selection, spec.n) if (shortlist := self.shortlists.get(spec.seen)) else None
        if page or spec.seen in self._searched:
            return page
        self._searched.add(spec.seen)
        page, shortlist = search(self.model, self.group[0].history, self.at, spec, selection, USUAL * self.shares)
        if shortlist:
            self.shortlists[spec.seen] = shortlist
        return page

    @cached_property
    def _posteriors(self) -> list[Posterior]:
        return [self.model.ratings.posterior(user.history) for user in self.group]

    @cached_property
    def _chances(self) -> Chances:
        return Chances.of(self.model, self.demand, [user.history for user in self.group], self.at)

    def _seed(self, seed: int | None) -> int | None:
        """Mix the users' ids into the seed, so that the users of a batch each get a draw of their own."""
        ids = [str(user.id) for user in self.group if user.id is not None]
        if seed is None or not ids:
            return seed
        return int.from_bytes(hashlib.sha256("\n".join([str(seed), *ids]).encode()).digest()[:8])
