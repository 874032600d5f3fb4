"""What a route can ask for.

Every route names its role as `dependencies=[needs(Role.READ)]`. FastAPI runs that before the dependencies among the
route's parameters, so the key is checked before the body is read.

FastAPI resolves each dependency anew wherever it is named, and runs one that is not async on a thread. These are
therefore all async, and none depends on another.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel

from priorly.service.api.answering import Answering
from priorly.service.api.auth import Caller
from priorly.service.api.parameters import Parser, PathId, QueryParser, check_query, decode_id, path_faults
from priorly.service.api.runtime import Runtime
from priorly.service.api.transactions import Transactions
from priorly.service.errors import NotFound
from priorly.service.schemas.enums import Role
from priorly.service.serving.view import View


async def get_runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def get_transactions(request: Request) -> Transactions:
    return (await get_runtime(request)).transactions


async def get_caller(request: Request) -> Caller:
    """Whom `needs` let in."""
    caller: Caller = request.state.caller
    return caller


async def get_view(request: Request) -> View:
    """The live model and the catalogue, at least as new as the request."""
    runtime, caller = await get_runtime(request), await get_caller(request)
    return await runtime.views.at_least(caller.revisions.shared)


async def get_answering(request: Request) -> Answering:
    state = request.scope["state"]
    return Answering(await get_runtime(request), state["caller"], state["admission"], state["peer"])


async def get_path_user(user: PathId) -> str:
    """The user that a route is about. For a route that takes this, `needs` reads their revision along with the rest."""
    return user


RuntimeDep = Annotated[Runtime, Depends(get_runtime)]
TransactionsDep = Annotated[Transactions, Depends(get_transactions)]
CallerDep = Annotated[Caller, Depends(get_caller)]
ViewDep = Annotated[View, Depends(get_view)]
AnsweringDep = Annotated[Answering, Depends(get_answering)]
PathUser = Annotated[str, Depends(get_path_user)]


def _users_in_path(request: Request) -> list[str]:
    for dependency in request.scope["route"].dependant.dependencies:
        if dependency.call is get_path_user:
            # A bad id is reported by `PathUser`, once the key has been accepted.
            with suppress(ValueError):
                return [decode_id(request.path_params[field.alias]) for field in dependency.path_params]
    return []


@dataclass(eq=False)
class _RoleCheck:
    role: Role
    or_token: bool

    async def __call__(self, request: Request) -> object:
        return await self._admit(request, _users_in_path(request), reads_history=False)

    async def _admit(self, request: Request, users: Sequence[str], *, reads_history: bool) -> Answering:
        runtime, state = request.app.state.runtime, request.scope["state"]
        wants_history = reads_history and not any(map(runtime.has_shortlist, users))
        caller = await runtime.authenticator.authenticate(
            request.headers.get("authorization", ""), users, wants_history
        )
        state["admission"] = runtime.shares.admit(caller)
        if self.or_token:
            caller.require_for(users, self.role)
        else:
            caller.require(self.role)
        check_query(request)
        state["caller"] = caller
        return Answering(runtime, caller, state["admission"], state["peer"])


class AboutUser[Query: BaseModel](NamedTuple):
    """A request about the user in its path, whose key was accepted."""

    user: str
    query: Query
    answering: Answering


class _UserQueryCheck(_RoleCheck, Parser):
    def __init__(self, schema: type[BaseModel]) -> None:
        super().__init__(Role.READ, or_token=True)
        self._parser = QueryParser(schema)

        def declaration(user: PathId, query: Annotated[None, Depends(self._parser.declaration)]) -> None: ...

        self.declaration = declaration

    async def __call__(self, request: Request) -> AboutUser[Any]:
        try:
            users = [decode_id(request.path_params["user"])]
        except ValueError:
            users = []
        answering = await self._admit(request, users, reads_history=True)
        if not users:
            raise RequestValidationError(path_faults(request))
        return AboutUser(users[0], self._parser.parse(request), answering)


def about_user(schema: type[BaseModel]) -> Any:
    """For the busiest routes: `needs(Role.READ, or_token=True)`, the path's user, the query and `Answering` in one.

    FastAPI's own work for four dependencies would be as much as all the rest of a returning user's list.
    """
    return Depends(_UserQueryCheck(schema))


def needs(role: Role, *, or_token: bool = False) -> Any:
    """The dependency that lets in only keys with this role, or with one that includes it.

    `or_token` also lets in a token of the user in the path. The route must check those in its body with
    `Caller.require_for`.
    """
    return Depends(_RoleCheck(role, or_token))


def takes_token(route: APIRoute) -> bool:
    checks = (dependency.call for dependency in route.dependant.dependencies)
    return any(isinstance(check, _RoleCheck) and (check.or_token or check.role is Role.PUBLIC) for check in checks)


async def check_token_items(caller: Caller, runtime: Runtime, items: Iterable[str]) -> None:
    """A token writes only about items that exist and are not hidden."""
    if caller.user is not None:
        catalogue = (await runtime.views.at_least(caller.revisions.shared)).catalogue
        for item in items:
            if not catalogue.is_visible(item):
                raise NotFound(f"There is no item {item!r}, and a token cannot create one.")


def role_of(route: APIRoute) -> Role | None:
    """The role that a route names with `needs` or `about_user`."""
    checks = (dependency.call for dependency in route.dependant.dependencies)
    return next((check.role for check in checks if isinstance(check, _RoleCheck)), None)
