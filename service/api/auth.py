"""Who is calling: from a request's bearer key to its role."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from priorly.service.api.revisions import RevisionReader, Revisions
from priorly.service.api.transactions import Transactions
from priorly.service.errors import Forbidden, Unauthorized
from priorly.service.schemas.enums import Role
from priorly.service.settings import Settings
from priorly.service.store import keys, state


@dataclass(frozen=True)
class Caller:
    """The sender of a request whose key was accepted."""

    role: Role
    revisions: Revisions
    """Read when the key was checked. The response reflects every write up to these."""
    key_hash: str
    rate_limit: int
    """Requests a minute, or 0 for no limit."""

    @property
    def identity(self) -> Hashable:
        """Whose requests count toward one rate."""
        return self.key_hash

    @property
    def is_browser(self) -> bool:
        """Whether anyone may have got hold of the key."""
        return self.role is Role.PUBLIC

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            raise Forbidden(f"This needs a key with the role '{role}', and this one has '{self.role}'.")


class Authenticator:
    """Holds the keys' hashes in memory, and reads them again when a request sees that their revision has risen."""

    def __init__(self, revisions: RevisionReader, transactions: Transactions, settings: Settings) -> None:
        self._revisions, self._transactions = revisions, transactions
        self._settings, admin_key = settings, settings.given_admin_key
        admin = keys.KeyRow(0, "setting", Role.ADMIN, 0, None)
        self._from_settings = {keys.hash_secret(admin_key): admin} if admin_key else {}
        self._revision = -1
        self._keys: dict[str, keys.KeyRow] = {}

    async def authenticate(self, authorization: str, users: Sequence[str]) -> Caller:
        """Check an `Authorization` header. The one query that this takes also reads the revisions of `users`."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("Send a key as the header 'Authorization: Bearer KEY'.")
        revisions = await self._revisions.read(users)
        if self._revision < revisions.shared.keys:
            await self._reload()
        if (key := self._keys.get(key_hash := keys.hash_secret(secret.strip()))) is None:
            raise Unauthorized("This key is not known. It may have been revoked.")
        default = self._settings.public_rate_limit if key.role is Role.PUBLIC else 0
        return Caller(key.role, revisions, key_hash, default if key.rate_limit is None else key.rate_limit)

    async def _reload(self) -> None:
        revision, stored = await self._transactions.read(
            lambda connection: (state.shared_revisions(connection).keys, keys.by_hash(connection))
        )
        # Another request may have loaded newer keys in the meantime.
        if revision > self._revision:
            self._revision, self._keys = revision, stored | self._from_settings
