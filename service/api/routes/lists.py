"""Recommendations, similar items, and what to ask next."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import Query, Response

from priorly.model.data import Strategy
from priorly.service.api.paging import list_page, options_of
from priorly.service.api.routing import Call, PathId, cached, keyed_router, needs
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.schemas.lists import (
    ListQuery,
    ListRequest,
    ManyLists,
    ManyListsRequest,
    NarrowedQuery,
    Questions,
    RecommendationPage,
    SimilarItems,
    VisitorQuestions,
)
from priorly.service.schemas.ratings import ItemRating
from priorly.service.serving.people import Person, visitor

router = keyed_router("lists")


def _visitor(recommender: Recommender, ratings: Sequence[ItemRating]) -> Person:
    return visitor(recommender.view, [(row.item_id, row.rating, row.rated_at) for row in ratings])


async def _page(
    call: Call,
    query: ListQuery,
    group: Callable[[Recommender], list[Person]],
    users: Sequence[str] = (),
    ratings: int = 0,
) -> Response:
    call.repeatable = not query.cursor and (query.strategy is not Strategy.EXPLORE or query.seed is not None)
    lifetime = call.runtime.settings.cursor_lifetime
    is_plain = query.strategy is Strategy.BEST and not (
        query.where or query.cursor or query.diversity or query.max_variance
    )
    return await call.answer(
        lambda recommender: list_page(recommender, group(recommender), query, call.role, lifetime),
        users=users,
        entries=4 * query.n + ratings,
        may_wait=not is_plain,
    )


@router.get("/users/{user}/recommendations", response_model=RecommendationPage, openapi_extra=needs(Role.READ))
@cached
async def get_recommendations(call: Call, user: PathId, query: Annotated[ListQuery, Query()]) -> Response:
    """The best items that a user has not rated, each with its prediction."""
    return await _page(call, query, lambda recommender: [recommender.person(user)])


@router.post("/recommendations", response_model=RecommendationPage, openapi_extra=needs(Role.PUBLIC))
async def post_recommendations(call: Call, body: ListRequest) -> Response:
    """The same for a stored user, a visitor whose ratings come along, or a group. Nothing is stored.

    For a group, each entry has the prediction of the member who would like it least.
    `user_id` and `group` need the role `read`.
    """
    if users := list(dict.fromkeys(body.group or ([body.user_id] if body.user_id else []))):
        call.require(Role.READ)
        return await _page(call, body, lambda recommender: [recommender.person(user) for user in users], users)
    ratings = body.ratings or []
    return await _page(call, body, lambda recommender: [_visitor(recommender, ratings)], ratings=len(ratings))


@router.post("/recommendations/batch", response_model=ManyLists, openapi_extra=needs(Role.READ))
async def post_many_recommendations(call: Call, body: ManyListsRequest) -> Response:
    """A list for each of many users."""

    def make(recommender: Recommender) -> dict[str, Any]:
        return {"lists": list(recommender.recommend_each(body.user_ids, options_of(body), body.n, body.at))}

    return await call.answer(make, users=body.user_ids, entries=(100 + body.n) * len(body.user_ids), may_wait=True)


@router.get("/items/{item}/similar", response_model=SimilarItems, openapi_extra=needs(Role.PUBLIC))
@cached
async def get_similar(call: Call, item: PathId, query: Annotated[NarrowedQuery, Query()]) -> Response:
    """The items that those who like this one also like, and those who dislike it dislike."""

    def make(recommender: Recommender) -> dict[str, Any]:
        allowed = recommender.allowed(query.where, query.exclude)
        return {"items": recommender.similar(item, allowed, query.n, may_be_hidden=call.role.sees_hidden_items)}

    return await call.answer(make, entries=query.n, may_wait=True)


async def _questions(
    call: Call, query: NarrowedQuery, person: Callable[[Recommender], Person], ratings: int = 0
) -> Response:
    def make(recommender: Recommender) -> dict[str, Any]:
        allowed = recommender.allowed(query.where, query.exclude)
        return {"questions": recommender.questions(person(recommender), allowed, query.n)}

    return await call.answer(make, entries=20 * query.n + ratings, may_wait=True)


@router.get("/users/{user}/questions", response_model=Questions, openapi_extra=needs(Role.READ))
@cached
async def get_questions(call: Call, user: PathId, query: Annotated[NarrowedQuery, Query()]) -> Response:
    """Items that the user probably knows, and whose ratings would tell the most about the rest."""
    return await _questions(call, query, lambda recommender: recommender.person(user))


@router.post("/questions", response_model=Questions, openapi_extra=needs(Role.PUBLIC))
async def post_questions(call: Call, body: VisitorQuestions) -> Response:
    """The same for a visitor whose ratings come along. Nothing is stored."""
    return await _questions(call, body, lambda recommender: _visitor(recommender, body.ratings), len(body.ratings))
