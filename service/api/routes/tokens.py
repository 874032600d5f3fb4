"""Tokens for browsers."""

from typing import Annotated

from fastapi import APIRouter

from priorly.service.api import tokens
from priorly.service.api.dependencies import CallerDep, TransactionsDep, needs
from priorly.service.api.parameters import json_body
from priorly.service.schemas.enums import Role
from priorly.service.schemas.users import Token, TokenRequest

router = APIRouter(prefix="/v1", tags=["keys"])


@router.post("/tokens", dependencies=[needs(Role.WRITE)])
async def create_token(
    body: Annotated[TokenRequest, json_body(TokenRequest)], caller: CallerDep, transactions: TransactionsDep
) -> Token:
    """A token with which a page can act for one user. It ends when it expires, or with this key or that user."""
    token, expires_at = await transactions.read(tokens.issue, caller.key_hash, body.user_id, body.lifetime)
    return Token.model_validate({"token": token, "expires_at": expires_at})
