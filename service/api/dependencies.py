"""What a route can ask for.

Every route names its role as `dependencies=[needs(Role.READ)]`. FastAPI runs that before the dependencies among the
route's parameters, so the key is checked before the body is read.

FastAPI resolves each dependency anew wherever it is named, and runs one that is not async on a thread. These are
therefore all async, and none depends on another.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.routing import APIRoute

from priorly.service.api.answering import Answering
from priorly.service.api.auth import Caller
from priorly.service.api.parameters import PathId, check_query, decode_id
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


@dataclass(frozen=True)
class _RoleCheck:
    role: Role
    or_token: bool

    async def __call__(self, request: Request) -> None:
        runtime, users = await get_runtime(request), _users_in_path(request)
        caller = await runtime.authenticator.authenticate(request.headers.get("authorization", ""), users)
        request.state.admission = runtime.shares.admit(caller)
        if self.or_token:
            caller.require_for(users, self.role)
        else:
            caller.require(self.role)
        check_query(request)
        request.state.caller = caller


def needs(role: Role, *, or_token: bool = False) -> Any:
    """The dependency that lets in only keys with this role, or with one that includes it.

    `or_token` also lets in a token of the user in the path. The route must check those in its body with
    `Caller.require_for`.
    """
    return Depends(_RoleCheck(role, or_token))


def takes_token(route: APIRoute) -> bool:
    checks = (depends.dependency for depends in route.dependencies)
    return any(isinstance(check, _RoleCheck) and (check.or_token or check.role is Role.PUBLIC) for check in checks)


async def check_token_items(caller: Caller, runtime: Runtime, items: Iterable[str]) -> None:
    """A token writes only about items that exist and are not hidden."""
    if caller.user is not None:
        catalogue = (await runtime.views.at_least(caller.revisions.shared)).catalogue
        for item in items:
            if not catalogue.is_visible(item):
                raise NotFound(f"There is no item {item!r}, and a token cannot create one.")


def role_of(route: APIRoute) -> Role | None:
    """The role that a route's decorator names with `needs`."""
    checks = (depends.dependency for depends in route.dependencies)
    return next((check.role for check in checks if isinstance(check, _RoleCheck)), None)
