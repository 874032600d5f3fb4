"""Who is calling: from a request's bearer key to its role."""

from collections.abc import Sequence
from dataclasses import dataclass

from priorly.service.api.revisions import RevisionReader, Revisions
from priorly.service.api.transactions import Transactions
from priorly.service.errors import Forbidden, Unauthorized
from priorly.service.schemas.enums import Role
from priorly.service.store import keys, state


@dataclass(frozen=True)
class Caller:
    """The sender of a request whose key was accepted."""

    role: Role
    revisions: Revisions
    """Read when the key was checked. The response reflects every write up to these."""

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise Forbidden(f"This needs a key with the role '{role}', and this one has '{self.role}'.")


class Authenticator:
    """Holds the keys' hashes in memory, and reads them again when a request sees that their revision has risen."""

    def __init__(self, revisions: RevisionReader, transactions: Transactions, admin_key: str | None) -> None:
        self._revisions, self._transactions = revisions, transactions
        self._from_settings = {keys.hash_secret(admin_key): Role.ADMIN} if admin_key else {}
        self._revision = -1
        self._roles: dict[str, Role] = {}

    async def authenticate(self, authorization: str, users: Sequence[str]) -> Caller:
        """Check an `Authorization` header. The one query that this takes also reads the revisions of `users`."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("Send a key as the header 'Authorization: Bearer KEY'.")
        revisions = await self._revisions.read(users)
        if self._revision < revisions.shared.keys:
            await self._reload()
        if (role := self._roles.get(keys.hash_secret(secret.strip()))) is None:
            raise Unauthorized("This key is not known. It may have been revoked.")
        return Caller(role, revisions)

    async def _reload(self) -> None:
        revision, roles = await self._transactions.read(
            lambda connection: (state.shared_revisions(connection).keys, keys.roles(connection))
        )
        # Another request may have loaded newer keys in the meantime.
        if revision > self._revision:
            self._revision, self._roles = revision, roles | self._from_settings
