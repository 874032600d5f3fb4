"""One page of recommendations: from its user's kept shortlist where that tells it exactly, and computed otherwise."""

from collections.abc import Sequence
from dataclasses import replace

from priorly.model.lists import shortlist
from priorly.model.lists.answers import Profile, RankedItems
from priorly.service.scenarios.saved import Assignment
from priorly.service.schemas.lists import ListQuery
from priorly.service.schemas.wire import RecommendationPageJson
from priorly.service.serving.cursors import Pager
from priorly.service.serving.listing import Listing
from priorly.service.serving.present import latest_event, present, step
from priorly.service.serving.shortlists import KeptList

_SHORT_LIFE = 120
"""Seconds. A shortlist that lasts no longer is seldom asked for more than the list that it was made for."""


class Page:
    """Make one, take `recall()` or else `compute(...)`, and give that to `answer`."""

    def __init__(
        self, listing: Listing, query: ListQuery, names: Sequence[str | None], *, has_session: bool,
        resolved: tuple[ListQuery, Assignment | None] | None = None,
    ) -> None:  # fmt: skip
        """`names` are those of whom it is for. With `has_session`, the request adds to a stored history.

        `resolved` is the query under its scenario, if the caller has that already.
        """
        responder = listing.responder
        self._listing, self._names, self._at, self._view = listing, names, query.at, responder.view
        revisions = [responder.revisions.get(name or "") for name in names]
        # The cursor has only the request's own options. The scenario's are added anew to each page.
        self._pager = Pager(responder.database, query, names, [one and one.id for one in revisions], listing.role)
        user = names[0] if len(names) == 1 else None
        if resolved is None or self._pager.query is not query:
            resolved = listing.scenarios.resolve(self._pager.query, user)
        self._plan = listing.plan_resolved(*resolved, user)
        self._spec = spec = self._plan.spec
        if shown := self._pager.shown:
            self._spec = replace(spec, exclude=[*spec.exclude, *self._view.names_of(shown)], offset=len(shown))
        self._recommender, self._user = self._view.recommender, None
        self._kept: KeptList | None = None
        if user and revisions[0] and not has_session and shortlist.can_shortlist(self._view.model, spec):
            self._selection = self._recommender.select(self._spec, responder.features_of(user, spec))
            self._user = None if self._selection.rules.pins else user

    def recall(self) -> RankedItems | None:
        if self._user is None:
            return None
        view, spec = self._view, self._spec
        if (kept := self._listing.responder.kept_list(self._user, spec.seen, self._at)) is None:
            return None
        self._kept, ranking = kept, kept.shortlist.page(view.model, self._selection, spec.n)
        return self._recommender.ranked(ranking, spec, self._selection, kept.ratings) if ranking else None

    def compute(self, group: Sequence[Profile], at: float | None = None) -> RankedItems:
        """`at` stands in for the query's."""
        view, spec, history = self._view, self._spec, group[0].history
        latest = latest_event([user.history for user in group])
        now = present(latest, view.model)
        at = next(time for time in (at, self._at, now) if time is not None)
        if self._user is not None:
            # A kept shortlist that still holds is made again only if there are newer items that it has not scored.
            is_current = self._kept is not None and not self._kept.shortlist.rivals[1]
            keep = at == now and view.shortlists.size > 0 and not is_current
            depth = shortlist.DEEP if step(latest, view.model) > _SHORT_LIFE else shortlist.SHALLOW
            ranking, found = shortlist.search(view.model, history, at, spec, self._selection, depth * keep)
            if found and keep:
                self._listing.responder.keep_list(group[0], spec.seen, found, at)
            if ranking:
                return self._recommender.ranked(ranking, spec, self._selection, len(history.items))
        group = self._listing.responder.with_features(group, spec)
        return view.recommender_for(spec.strategy).recommend(group, spec, at)

    def answer(self, ranked: RankedItems, cursor_lifetime: float) -> RecommendationPageJson:
        view, next_cursor = self._view, None
        if ranked.has_more:
            next_cursor = self._pager.next_cursor(view.ids[ranked.predicted.rows].tolist(), cursor_lifetime)
        shown = self._listing.show(self._names, self._plan, ranked)
        return {**shown, "model_version": view.version, "next_cursor": next_cursor}
