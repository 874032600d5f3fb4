"""The routes that an application uses."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, Unpack

from priorly.model.data.ids import Id
from priorly.service import limits
from priorly.service.client import batches
from priorly.service.client.admin import Admin
from priorly.service.client.encoding import Row, Time, path, to_json_types, without_none
from priorly.service.client.errors import ApiError, BadInput, Unreachable
from priorly.service.client.options import (
    FeatureValues,
    FilterArguments,
    ItemFields,
    ListArguments,
    RecommendArguments,
    Visitor,
    Where,
    WhomArguments,
)
from priorly.service.client.transport import Transport, follow_cursor
from priorly.service.schemas.admin import About, Health
from priorly.service.schemas.base import Counts, EventCounts
from priorly.service.schemas.items import Feature, Features, Item, ItemPage, NewItem
from priorly.service.schemas.lists import (
    ItemAudience,
    ManyLists,
    Questions,
    Recommendation,
    RecommendationList,
    RecommendationPage,
    Rows,
    SimilarItem,
    SimilarItems,
    UserList,
)
from priorly.service.schemas.predictions import Explanation, Pair, Prediction, PredictionPage, Predictions
from priorly.service.schemas.ratings import (
    Interaction,
    InteractionName,
    InteractionPage,
    NewInteraction,
    NewRating,
    Rating,
    RatingPage,
    StandingRating,
)
from priorly.service.schemas.users import DescribedUser, Token

_USER = "/v1/users/{}"
_RATING = "/v1/users/{}/ratings/{}"
_ITEM = "/v1/items/{}"


def _body(options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    body = without_none({**options, **more})
    if isinstance(ratings := body.get("ratings"), dict):
        body["ratings"] = [{"item_id": to_json_types(item), "rating": rating} for item, rating in ratings.items()]
    return body


def _id_list(ids: Iterable[Id]) -> list[Id]:
    if isinstance(ids, str):
        raise BadInput(f"Give a list of ids, such as [{ids!r}].")
    return list(ids)


class Client:
    """One service, with one key. It keeps its connections open, and threads may share it.

    `timeout` is the seconds to wait for a connection or for more of an answer. `retries` is how often to try again
    after a transient failure, where a repeat can do no harm.
    """

    def __init__(self, url: str, key: str, *, timeout: float | None = 60, retries: int = 3) -> None:
        self._transport = Transport(url, key, timeout, retries)
        self._call, self._send, self._pages = self._transport.call, self._transport.send, self._transport.pages
        self.admin = Admin(self._transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def about(self) -> About:
        """The scale, the live model's version, and this key's role."""
        return self._call(About, "GET", "/v1/about")

    def is_alive(self) -> bool:
        return self._probe("/healthz")

    def is_ready(self) -> bool:
        """Whether the database answers and the live model, if there is one, is loaded."""
        return self._probe("/readyz")

    def _probe(self, route: str) -> bool:
        try:
            return self._call(Health, "GET", route, retries=0).status == "ok"
        except ApiError, Unreachable:
            return False

    # Lists and predictions

    def recommend(
        self, user: Id | None = None, n: int | None = None, **options: Unpack[RecommendArguments]
    ) -> RecommendationPage:
        """The best `n` for a user, a visitor with `ratings` or `interactions`, or a `group`.

        Unless given, `n` is the scenario's, or 10.
        """
        return self._call(RecommendationPage, "POST", "/v1/recommendations", body=_body(options, user_id=user, n=n))

    def recommendations(
        self, user: Id | None = None, *, page_size: int = 100, **options: Unpack[RecommendArguments]
    ) -> Iterator[Recommendation]:
        """The same list to its end, each item once, fetched as it is read."""
        body = _body(options, user_id=user, n=page_size)
        for page in follow_cursor(
            lambda cursor: self._call(RecommendationPage, "POST", "/v1/recommendations", body=body | {"cursor": cursor})
        ):
            yield from page.recommendations

    def rows(
        self, user: Id | None, rows: Iterable[Row], *, at: Time | None = None, **whom: Unpack[WhomArguments]
    ) -> list[RecommendationList]:
        """Several lists with no item twice. A row has `n` and other options of `recommend`, or `similar_to`."""
        return self._call(
            Rows, "POST", "/v1/recommendations/rows", body=_body(whom, user_id=user, rows=rows, at=at)
        ).rows

    def recommend_many(
        self, users: Iterable[Id], n: int | None = None, **options: Unpack[ListArguments]
    ) -> Iterator[UserList]:
        """A list for each of any number of users, in their order."""
        ids, body = to_json_types(_id_list(users)), _body(options, n=n)
        longest = n or (limits.PAGE if "scenario" in body else 1)
        size = max(min(limits.USERS_PER_CALL, limits.ENTRIES_PER_CALL // longest), 1)
        for start in range(0, len(ids), size):
            with batches.numbered_from(start):
                part = body | {"user_ids": ids[start : start + size]}
                answer = self._call(ManyLists, "POST", "/v1/recommendations/batch", body=part)
            yield from answer.lists

    def predict(
        self, user: Id, items: Iterable[Id], *, at: Time | None = None, distribution: bool = False
    ) -> list[Prediction]:
        """A user's predicted rating of each of any number of items, in their order."""
        pairs = ({"user_id": user, "item_id": item, "at": at} for item in _id_list(items))
        return self.predict_pairs(pairs, distribution=distribution)

    def predict_pairs(self, pairs: Iterable[Row], *, distribution: bool = False) -> list[Prediction]:
        """As `predict`, for rows of `user_id`, `item_id` and perhaps `at`."""
        predictions = []
        for part in batches.split("pairs", pairs, Pair):
            body = {"pairs": part.rows, "distribution": distribution}
            predictions += self._call(Predictions, "POST", "/v1/predictions", body=body).predictions
        return predictions

    def predict_all(self, user: Id, *, at: Time | None = None, distribution: bool = False) -> Iterator[Prediction]:
        """A user's predicted rating of every visible item."""
        route = path("/v1/users/{}/predictions", user)
        for page in self._pages(PredictionPage, route, all=True, at=at, distribution=distribution):
            yield from page.predictions

    def explain(self, user: Id, item: Id, n: int = 10, *, at: Time | None = None) -> Explanation:
        """The user's own ratings that moved a prediction, and the `reasons` to list the item."""
        route = path("/v1/users/{}/explanations/{}", user, item)
        return self._call(Explanation, "GET", route, query={"n": n, "at": at})

    def similar(
        self, item: Id, n: int = 10, *, user: Id | None = None, **options: Unpack[FilterArguments]
    ) -> list[SimilarItem]:
        """The items most like one. With a `user`, without what they have seen or dismissed."""
        query = {**options, "n": n, "user_id": user}
        return self._call(SimilarItems, "GET", path("/v1/items/{}/similar", item), query=query).items

    def audience(self, item: Id, n: int = 10, *, at: Time | None = None) -> list[Recommendation]:
        """The users who would most want an item, of those who have neither seen nor dismissed it."""
        return self._call(ItemAudience, "GET", path("/v1/items/{}/audience", item), query={"n": n, "at": at}).users

    def questions(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        ratings: Visitor | None = None,
        interactions: Iterable[Row] | None = None,
        user_features: FeatureValues | None = None,
        **options: Unpack[FilterArguments],
    ) -> list[Recommendation]:
        """What to ask a user, or a visitor with `ratings`, to rate next. Either may bring `interactions`."""
        if user is not None and ratings is not None:
            raise BadInput("Give a user or a visitor's ratings, not both.")
        body = _body(
            options, user_id=user, ratings=ratings, interactions=interactions, user_features=user_features, n=n
        )
        return self._call(Questions, "POST", "/v1/questions", body=body).questions

    # Ratings, interactions and users

    def rate(self, user: Id, item: Id, rating: float, rated_at: Time | None = None) -> StandingRating:
        """Store one rating, which counts on the next read."""
        body = without_none({"rating": rating, "rated_at": rated_at})
        return self._call(StandingRating, "PUT", path(_RATING, user, item), body=body)

    def add_ratings(self, ratings: Iterable[Row]) -> EventCounts:
        """Store any number of rows of `user_id`, `item_id`, `rating` and perhaps `rated_at`.

        Over 10,000 rows go in parts, and all-or-none then holds for each part: see `BatchError`.
        """
        return batches.store(self._transport, "ratings", ratings, NewRating, EventCounts)

    def rating(self, user: Id, item: Id) -> Rating:
        return self._call(Rating, "GET", path(_RATING, user, item))

    def ratings(self, user: Id) -> Iterator[Rating]:
        for page in self._pages(RatingPage, path("/v1/users/{}/ratings", user)):
            yield from page.ratings

    def delete_rating(self, user: Id, item: Id) -> None:
        self._send("DELETE", path(_RATING, user, item))

    def add_interactions(self, interactions: Iterable[Row]) -> EventCounts:
        """Store rows of `user_id`, `item_id`, `kind` and perhaps `at`, `amount` and `list_id`.

        A row with no `at` gets this machine's time, so a retry never counts twice. Parts go as in `add_ratings`.
        """
        return batches.store(self._transport, "interactions", batches.timed(interactions), NewInteraction, EventCounts)

    def interactions(self, user: Id, *, all: bool = False) -> Iterator[Interaction]:
        """For each item and kind, the count and the latest time; or with `all`, every single one, latest first."""
        for page in self._pages(InteractionPage, path("/v1/users/{}/interactions", user), all=all or None):
            yield from page.interactions

    def delete_interactions(self, user: Id, item: Id, kind: InteractionName | None = None) -> None:
        self._send("DELETE", path("/v1/users/{}/interactions/{}", user, item), query={"kind": kind})

    def user(self, user: Id) -> DescribedUser:
        return self._call(DescribedUser, "GET", path(_USER, user))

    def put_user(self, user: Id, features: FeatureValues) -> DescribedUser:
        """Create a user, or replace their features."""
        return self._call(DescribedUser, "PUT", path(_USER, user), body={"features": to_json_types(features)})

    def update_user(self, user: Id, features: FeatureValues) -> DescribedUser:
        """Create a user, or change only the features that are given. None removes one."""
        return self._call(DescribedUser, "PATCH", path(_USER, user), body={"features": to_json_types(features)})

    def token(self, user: Id, lifetime: float | str | None = None) -> Token:
        """A token with which a page can act for this user, for so many seconds or as long as `"15m"` says."""
        return self._call(Token, "POST", "/v1/tokens", body=without_none({"user_id": user, "lifetime": lifetime}))

    def merge_user(self, user: Id, *, into: Id) -> EventCounts:
        """Move all that `user` has into another user, and erase `user`."""
        route = path("/v1/users/{}/merge", into)
        return self._call(EventCounts, "POST", route, body={"from_user_id": to_json_types(user)}, idempotent=False)

    def erase_user(self, user: Id) -> None:
        self._send("DELETE", path(_USER, user))

    # Items

    def item(self, item: Id) -> Item:
        return self._call(Item, "GET", path(_ITEM, item))

    def items(self, words: str = "", *, where: Where = (), hidden: bool | None = None) -> Iterator[Item]:
        """The items that have these words in their title or id, and pass `where`."""
        for page in self._pages(ItemPage, "/v1/items", q=words, where=to_json_types(where), hidden=hidden):
            yield from page.items

    def put_item(self, item: Id, **fields: Unpack[ItemFields]) -> Item:
        """Create an item, or replace its title and features."""
        return self._call(Item, "PUT", path(_ITEM, item), body=to_json_types(fields))

    def update_item(self, item: Id, **fields: Unpack[ItemFields]) -> Item:
        """Create an item, or change only what is given. None removes a feature."""
        return self._call(Item, "PATCH", path(_ITEM, item), body=to_json_types(fields))

    def add_items(self, items: Iterable[Row]) -> Counts:
        """`update_item` for rows with an `item_id`, in parts as `add_ratings` does."""
        return batches.store(self._transport, "items", items, NewItem, Counts)

    def delete_item(self, item: Id, *, purge: bool = False) -> None:
        """Hide an item and keep its ratings or, with `purge` and an admin key, erase both."""
        self._send("DELETE", path(_ITEM, item), query={"purge": purge})

    def features(self) -> list[Feature]:
        return self._call(Features, "GET", "/v1/features").features
