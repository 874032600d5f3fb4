"""The service in front of the recommender: requests' schemas in, answers' schemas out, users read from the store."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from priorly.model.data import Features, History, InteractionKind, Interactions, Ints, Seen
from priorly.model.lists import ListSpec
from priorly.model.lists.shortlist import Shortlist
from priorly.model.recommender import Profile
from priorly.service.errors import NotFound
from priorly.service.schemas import lists, predictions, wire
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.serving import entries
from priorly.service.serving.demand import PicksInRows
from priorly.service.serving.present import latest_event, present
from priorly.service.serving.profiles import history_of, read_profiles
from priorly.service.serving.rounding import on_scale, significant
from priorly.service.serving.shortlists import KeptList, movable_items
from priorly.service.serving.view import View
from priorly.service.store import activity, user_features
from priorly.service.store.database import Database
from priorly.service.store.events import check_ratings
from priorly.service.store.picks import user_names
from priorly.service.store.state import UserRevision, read_revisions

_USERS_AT_ONCE = 500


@dataclass(slots=True)
class Responder:
    """For one request. `revisions` has the users that it names, read no earlier than it arrived."""

    database: Database
    view: View
    revisions: Mapping[str, UserRevision]
    erased: int = 0
    """The revision of erasures that was read with them."""
    read_ahead: Mapping[str, activity.Activity] = field(default_factory=dict)
    """The histories that were read with them."""

    def profile(self, name: str) -> Profile:
        if (revision := self.revisions.get(name)) is None:
            return Profile(History(), name)
        stored = self.read_ahead.get(name) or activity.of_users(self.database, [revision])
        return self._for_model([Profile(history_of(stored, self.view.rows), name)])[0]

    def time_for(self, group: Sequence[Profile], at: float | None = None) -> float:
        return present(latest_event([user.history for user in group]), self.view.model) if at is None else at

    def kept_list(self, name: str, seen: Seen, at: float | None) -> KeptList | None:
        """The stored user's shortlist, if one is kept that still holds at this time, or at their present."""
        view, revision = self.view, self.revisions.get(name)
        if revision is None or (kept := view.shortlists.get(name, seen, revision, view.ids)) is None:
            return None
        return kept if kept.at == (present(kept.latest, view.model) if at is None else at) else None

    def keep_list(self, user: Profile, seen: Seen, shortlist: Shortlist, at: float) -> None:
        """Keep what was worked out from a stored user's history alone, if it is for their present."""
        view, name, latest = self.view, str(user.id), latest_event([user.history])
        if name in self.revisions and at == present(latest, view.model):
            movable = movable_items(view.model, user.history, view.ids)
            kept = KeptList(shortlist, self.revisions[name], at, latest, len(user.history.items), movable)
            view.shortlists.put(name, seen, kept, self.erased)

    def profiles(self, names: Sequence[str]) -> Iterator[Profile]:
        """Many users in few queries."""
        for start in range(0, len(names), _USERS_AT_ONCE):
            some = names[start : start + _USERS_AT_ONCE]
            yield from self._for_model(read_profiles(self.database, self.view.rows, some, self.revisions))

    def with_features(self, group: Sequence[Profile], *specs: ListSpec) -> Sequence[Profile]:
        """With the stored users' features, if a condition names one."""
        return self._described(group, group) if any(spec.is_personal for spec in specs) else group

    def _for_model(self, group: Sequence[Profile]) -> Sequence[Profile]:
        """With the features of those whose histories are short enough for the model to read them."""
        return self._described(group, [user for user in group if self.view.model.reads_features(user.history)])

    def _described(self, group: Sequence[Profile], wanted: Sequence[Profile]) -> Sequence[Profile]:
        unread = (user.id for user in wanted if user.id in self.revisions and not user.features)
        if not (ids := {name: self.revisions[str(name)].id for name in unread}):
            return group
        with self.database.reading() as connection:
            found = user_features.of_users(connection, list(ids.values()))
        return [user.with_features(found.get(ids[user.id], {})) if user.id in ids else user for user in group]

    def features_of(self, name: str, spec: ListSpec) -> list[Features]:
        """A stored user's, as `Recommender.select` takes them."""
        return [self.with_features([Profile(History(), name)], spec)[0].features] if spec.is_personal else []

    def with_session(self, person: lists.Person, at: float | None = None) -> tuple[Profile, float]:
        """A stored user or a visitor after the rows of a request, and the time that their list is for."""
        view, ratings, interactions = self.view, person.ratings or [], person.interactions
        features = {name: value for name, value in (person.user_features or {}).items() if value is not None}
        profile = Profile(History(features=features)) if person.user_id is None else self.profile(person.user_id)
        if not ratings and not interactions:
            return profile, self.time_for([profile], at)
        values = np.array([row.rating for row in ratings], float)
        check_ratings(values, view.catalogue.scale)
        session = History(
            view.rows_of([row.item_id for row in ratings]),
            values,
            np.array([row.rated_at for row in ratings], float),
            Interactions(
                np.zeros(len(interactions), np.int32),
                view.rows_of([row.item_id for row in interactions]),
                np.array([InteractionKind[row.kind.upper()] for row in interactions], np.int32),
                np.array([row.at for row in interactions], float),
            ),
        )
        at = _just_after([profile.history, session]) if at is None else at
        return view.recommender.with_session(profile, session, at), at

    def questions(self, query: lists.NarrowedQuery, user: Profile, at: float | None = None) -> wire.QuestionsJson:
        view, spec = self.view, ListSpec(query.n, query.where, query.exclude)
        ranked = view.recommender_for().questions(self.with_features([user], spec)[0], spec, self.time_for([user], at))
        return {"model_version": view.version, "questions": entries.recommendations(view, [user.id], ranked)}

    def similar(self, item: str, query: lists.SimilarQuery, role: Role) -> lists.SimilarItems:
        self._check_item(item, role)
        view, spec = self.view, ListSpec(query.n, query.where, query.exclude)
        user = None if query.user_id is None else self.with_features([self.profile(query.user_id)], spec)[0]
        found = view.recommender.similar(item, spec, user)
        items = [
            lists.SimilarItem(item_id=str(name), title=title, score=score)
            for name, title, score in zip(
                found.items, view.titles_at(found.rows), significant(found.scores).tolist(), strict=True
            )
        ]
        return lists.SimilarItems(model_version=view.version, items=items)

    def audience(self, item: str, query: lists.AudienceQuery, role: Role) -> wire.ItemAudienceJson:
        self._check_item(item, role)
        view, at = self.view, time.time() if query.at is None else query.at
        picks = PicksInRows(self.database, view.rows)
        users, ranked = view.recommender_for().audience(item, query.n, at, picks, self._profiles_by_id)
        return {
            "model_version": view.version,
            "users": entries.recommendations(view, [user.id for user in users], ranked),
        }

    def _profiles_by_id(self, ids: Ints) -> Iterator[Profile]:
        for start in range(0, len(ids), _USERS_AT_ONCE):
            with self.database.reading() as connection:
                names = user_names(connection, ids[start : start + _USERS_AT_ONCE])
            yield from replace(self, revisions=read_revisions(self.database, names)[1]).profiles(names)

    def _check_item(self, item: str, role: Role) -> None:
        if not self.view.shows(item, role):
            raise NotFound(f"There is no item {item!r}.")

    def _known_to(self, role: Role, items: Sequence[str]) -> Sequence[str]:
        """With an id that no item has in place of each that is hidden from this role."""
        is_visible = self.view.catalogue.is_visible
        return items if role.sees_hidden_items else [item if is_visible(item) else "" for item in items]

    def predict(self, name: str, query: predictions.PredictionQuery, role: Role) -> wire.PredictionPageJson:
        view, items, next_cursor = self.view, query.item_id, None
        if query.all:
            catalogue, after = view.catalogue, position(query.cursor) + 1
            following = after + np.flatnonzero((catalogue.present & ~catalogue.hidden)[after:])[: query.limit + 1]
            ids, next_cursor = split_page(following.tolist(), query.limit, int)
            items = [catalogue.names[id_] for id_ in ids]
        user = self.profile(name)
        at, asked = self.time_for([user], query.at), self._known_to(role, items)
        predicted = replace(view.recommender.predict(user, asked, at, distribution=query.distribution), items=items)
        return {
            "model_version": view.version,
            "predictions": entries.predictions(view, [user], predicted),
            "next_cursor": next_cursor,
        }

    def predict_pairs(self, batch: predictions.PairBatch, role: Role) -> wire.PredictionsJson:
        view, places = self.view, dict[str, int]()
        who = np.array([places.setdefault(pair.user_id, len(places)) for pair in batch.pairs], np.int64)
        users, items = list(self.profiles(list(places))), [pair.item_id for pair in batch.pairs]
        at = np.array([pair.at for pair in batch.pairs], float)
        at = np.where(np.isnan(at), np.array([self.time_for([user]) for user in users])[who], at)
        predicted = view.recommender.predict_pairs(
            users, who, self._known_to(role, items), at, distribution=batch.distribution
        )
        predicted = replace(predicted, items=items)
        return {"model_version": view.version, "predictions": entries.predictions(view, users, predicted)}

    def explain(self, name: str, item: str, query: predictions.ExplanationQuery) -> predictions.Explanation:
        view, user = self.view, self.profile(name)
        parts, items, basis, causes, named = view.recommender.explain(
            user, item, query.n, self.time_for([user], query.at)
        )
        titles = view.titles_at(np.array([cause.row for cause in causes], np.intp))
        scale = view.model.ratings.scale
        rating, baseline, *effects = on_scale([parts.rating, parts.baseline, *parts.effects], scale).tolist()
        columns = items, view.titles_at(parts.items), parts.values.tolist(), effects
        return predictions.Explanation(
            model_version=view.version,
            user_id=name,
            item_id=item,
            basis=basis,
            rating=rating,
            baseline=baseline,
            because=[
                predictions.Reason(item_id=str(rated), title=title, rating=value, effect=effect)
                for rated, title, value, effect in zip(*columns, strict=True)
            ],
            other=on_scale(rating - baseline - sum(effects), scale).item() + 0.0,
            reasons=[
                predictions.ListReason(item_id=str(id_), title=title, kind=cause.kind, rating=cause.rating)
                for id_, title, cause in zip(named, titles, causes, strict=True)
            ],
        )


def _just_after(histories: Sequence[History]) -> float:
    """The start of this minute, as for any list, unless that leaves no room after the latest of these rows."""
    now = time.time()
    times = np.concatenate([part.times for history in histories for part in (history, history.interactions)])
    return max(now // 60 * 60, min(float(np.fmax.reduce(times, initial=0)), now) + 1)
