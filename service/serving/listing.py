"""Recommendations for one request: a page, a batch, or the rows of a home page."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from priorly.model.data import Strategy
from priorly.model.lists.answers import Profile, RankedItems
from priorly.model.lists.spec import BoostRule, CapRule, ListSpec, PinRule
from priorly.service.schemas import lists
from priorly.service.schemas.enums import Role
from priorly.service.serving import entries
from priorly.service.serving.cursors import Pager
from priorly.service.serving.profiles import time_for
from priorly.service.serving.responder import Responder


@dataclass(frozen=True)
class Listing:
    responder: Responder
    role: Role

    def page(
        self, query: lists.ListQuery, group: Sequence[Profile], cursor_lifetime: float
    ) -> lists.RecommendationPage:
        responder, view = self.responder, self.responder.view
        names = [None if user.id is None else str(user.id) for user in group]
        user_ids = [revision.id if (revision := responder.revisions.get(name or "")) else None for name in names]
        pager = Pager(responder.database, query, names, user_ids, self.role)
        options, spec = pager.options, spec_of(pager.options, query.n)
        if pager.shown:
            shown = [view.catalogue.names[id_] for id_ in pager.shown if id_ < len(view.catalogue)]
            spec = replace(spec, exclude=[*spec.exclude, *shown], offset=len(pager.shown))
        group = responder.with_features(group, spec)
        ranked = view.recommender_for(spec.strategy).recommend(group, spec, time_for(group, query.at))
        next_cursor = None
        if ranked.has_more:
            next_cursor = pager.next_cursor(view.ids[ranked.predicted.rows].tolist(), cursor_lifetime)
        fields = self._fields(group, options, ranked)
        return lists.RecommendationPage(model_version=view.version, next_cursor=next_cursor, **fields)

    def rows(self, request: lists.RowsRequest, group: Sequence[Profile]) -> lists.Rows:
        view = self.responder.view
        specs = [replace(spec_of(row, row.n), similar_to=row.similar_to) for row in request.rows]
        # One item that has gone must not cost the page its other rows.
        is_lost = [row.similar_to is not None and not view.shows(row.similar_to, self.role) for row in request.rows]
        specs = [ListSpec(0) if lost else spec for spec, lost in zip(specs, is_lost, strict=True)]
        needs_trends = any(spec.strategy is Strategy.TRENDING for spec in specs)
        recommender = view.recommender_for(Strategy.TRENDING if needs_trends else Strategy.BEST)
        answers = []
        found = recommender.rows(self.responder.with_features(group, *specs), specs, time_for(group, request.at))
        for row, lost, ranked in zip(request.rows, is_lost, found, strict=True):
            ranked = replace(ranked, notes=[f"There is no item {row.similar_to!r}."]) if lost else ranked
            answers.append(lists.RecommendationList(**self._fields(group, row, ranked)))
        return lists.Rows(model_version=view.version, rows=answers)

    def batch(self, request: lists.ManyListsRequest) -> lists.ManyLists:
        view, spec = self.responder.view, spec_of(request, request.n)
        users = self.responder.with_features(list(self.responder.profiles(request.user_ids)), spec)
        timed = ((user, time_for([user], request.at)) for user in users)
        each = view.recommender_for(request.strategy).recommend_each(timed, spec)
        answers = [
            lists.UserList(user_id=str(user.id), **self._fields([user], request, ranked))
            for user, ranked in zip(users, each, strict=True)
        ]
        return lists.ManyLists(model_version=view.version, lists=answers)

    def _fields(self, group: Sequence[Profile], options: lists.ListOptions, ranked: RankedItems) -> dict[str, Any]:
        """Those of a `RecommendationList`."""
        view, notes = self.responder.view, list(ranked.notes)
        if unknown := [name for name in options.features if name not in view.feature_names]:
            notes.append(f"No item has had a feature {unknown[0]!r}, so no entry has it.")
        listed = entries.recommendations(view, group, ranked, options.features)
        return {"list_id": secrets.token_hex(10), "recommendations": listed, "notes": notes}


def spec_of(options: lists.ListOptions, n: int) -> ListSpec:
    return ListSpec(
        n, options.where, options.exclude, options.candidates, options.strategy, options.diversity,
        options.max_variance, options.seed, options.seen,
        boost=[BoostRule(rule.where, rule.by) for rule in options.boost],
        pin=[PinRule(rule.item_id, rule.place) for rule in options.pin],
        cap=[CapRule(rule.feature, rule.most) for rule in options.cap],
        min_ratings=options.min_ratings,
    )  # fmt: skip
