"""A request's scenario, a batch of lists, and the rows of a home page. `pages.py` has the single list."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from priorly.model.data import Strategy
from priorly.model.data.ids import Id
from priorly.model.lists.answers import Profile, RankedItems
from priorly.model.lists.spec import BoostRule, CapRule, ListSpec, PinRule
from priorly.service import limits
from priorly.service.errors import Invalid
from priorly.service.scenarios.recorder import ImpressionRecorder
from priorly.service.scenarios.saved import Assignment, SavedScenarios
from priorly.service.schemas import lists, wire
from priorly.service.schemas.enums import Role
from priorly.service.serving import entries
from priorly.service.serving.responder import Responder
from priorly.service.store import impressions

type AnyListRequest = lists.ListQuery | lists.RowOptions | lists.ManyListsRequest


@dataclass(slots=True)
class ListPlan:
    """One list, after its scenario has had its say."""

    options: lists.ListOptions
    spec: ListSpec
    variant: Assignment | None
    user: str | None
    """None for a visitor or a group."""


@dataclass(slots=True)
class Listing:
    responder: Responder
    role: Role
    scenarios: SavedScenarios
    recorder: ImpressionRecorder

    def rows(self, request: lists.RowsRequest, group: Sequence[Profile]) -> wire.RowsJson:
        view, plans = self.responder.view, [self.plan(row, _sole_user(group)) for row in request.rows]
        _check_entries(plans, limits.ROW_ENTRIES)
        # One item that has gone must not cost the page its other rows.
        is_lost = [row.similar_to is not None and not view.shows(row.similar_to, self.role) for row in request.rows]
        specs = [
            ListSpec(0) if lost else replace(plan.spec, similar_to=row.similar_to)
            for row, plan, lost in zip(request.rows, plans, is_lost, strict=True)
        ]
        needs_trends = any(spec.strategy is Strategy.TRENDING for spec in specs)
        recommender = view.recommender_for(Strategy.TRENDING if needs_trends else Strategy.BEST)
        responder, at = self.responder, self.responder.time_for(group, request.at)
        user = None if request.interactions else _sole_user(group)
        kept = {
            spec.seen: one.shortlist for spec in specs if user and (one := responder.kept_list(user, spec.seen, at))
        }
        shortlists = dict(kept)
        found = recommender.rows(responder.with_features(group, *specs), specs, at, shortlists)
        for seen, shortlist in shortlists.items():
            if user and shortlist is not kept.get(seen):
                responder.keep_list(group[0], seen, shortlist, at)
        answers = []
        for row, plan, lost, ranked in zip(request.rows, plans, is_lost, found, strict=True):
            ranked = replace(ranked, notes=[f"There is no item {row.similar_to!r}."]) if lost else ranked
            answers.append(self.show([user.id for user in group], plan, ranked))
        return {"model_version": view.version, "rows": answers}

    def batch(self, request: lists.ManyListsRequest) -> wire.ManyListsJson:
        responder, view = self.responder, self.responder.view
        plans = [self.plan(request, user) for user in request.user_ids]
        _check_entries(plans, limits.ENTRIES_PER_CALL)
        # The users of one variant share its filters, unless each has items of their own to leave out.
        alike: dict[object, list[int]] = {}
        for place, plan in enumerate(plans):
            key = plan.user if plan.options.not_shown_for else None, plan.variant and plan.variant.number
            alike.setdefault(key, []).append(place)
        specs = [plans[places[0]].spec for places in alike.values()]
        users = responder.with_features(list(responder.profiles(request.user_ids)), *specs)
        found: dict[int, RankedItems] = {}
        for places, spec in zip(alike.values(), specs, strict=True):
            timed = [(users[place], responder.time_for([users[place]], request.at)) for place in places]
            found.update(zip(places, view.recommender_for(spec.strategy).recommend_each(timed, spec), strict=True))
        answers: list[wire.UserListJson] = [
            {**self.show([user.id], plans[place], found[place]), "user_id": str(user.id)}
            for place, user in enumerate(users)
        ]
        return {"model_version": view.version, "lists": answers}

    def plan(self, request: AnyListRequest, user: str | None) -> ListPlan:
        return self.plan_resolved(*self.scenarios.resolve(request, user), user)

    def plan_resolved(self, options: AnyListRequest, variant: Assignment | None, user: str | None) -> ListPlan:
        """For what `SavedScenarios.resolve` gave."""
        spec = spec_of(options, options.n)
        if options.not_shown_for and variant is None:
            raise Invalid("not_shown_for needs a scenario, since only a scenario's lists are recorded.")
        if options.not_shown_for and variant and user is not None:
            with self.responder.database.reading() as connection:
                shown = impressions.shown_lately(connection, user, variant.scenario, options.not_shown_for)
            spec = replace(spec, exclude=[*spec.exclude, *self.responder.view.names_of(shown.tolist())])
        return ListPlan(options, spec, variant, user)

    def show(self, names: Sequence[Id | None], plan: ListPlan, ranked: RankedItems) -> wire.RecommendationListJson:
        """`names` are those of whom the list is for. A scenario's list for a user is recorded as shown."""
        view, notes, list_id = self.responder.view, list(ranked.notes), f"{random.getrandbits(80):020x}"
        if unknown := [name for name in plan.options.features if name not in view.feature_names]:
            notes.append(f"No item has had a feature {unknown[0]!r}, so no entry has it.")
        listed = entries.recommendations(view, names, ranked, plan.options.features)
        if plan.variant and plan.user is not None:
            self.recorder.add(plan.user, list_id, plan.variant, view.ids[ranked.predicted.rows])
        variant = plan.variant and plan.variant.name
        return {"list_id": list_id, "variant": variant, "recommendations": listed, "notes": notes}


def _sole_user(group: Sequence[Profile]) -> str | None:
    return str(group[0].id) if len(group) == 1 and group[0].id is not None else None


def _check_entries(plans: Sequence[ListPlan], most: int) -> None:
    if (count := sum(plan.spec.n for plan in plans)) > most:
        raise Invalid(
            f"With the scenario's `n` these lists have {count:,} entries, and one call gives at most {most:,}."
        )


def spec_of(options: lists.ListChoices, n: int) -> ListSpec:
    return ListSpec(
        n, options.where, options.exclude, options.candidates, options.strategy, options.diversity,
        options.max_variance, options.seed, options.seen,
        [BoostRule(rule.where, rule.by) for rule in options.boost],
        [PinRule(rule.item_id, rule.place) for rule in options.pin],
        [CapRule(rule.feature, rule.most) for rule in options.cap],
        options.min_ratings,
    )  # fmt: skip
