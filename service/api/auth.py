"""Who is calling: from a request's bearer key to its role."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from priorly.service.api import tokens
from priorly.service.api.revisions import RevisionReader, Revisions
from priorly.service.api.transactions import Transactions
from priorly.service.errors import Forbidden, Unauthorized
from priorly.service.schemas.enums import Role
from priorly.service.settings import Settings
from priorly.service.store import keys, state


@dataclass(slots=True)
class Caller:
    """The sender of a request whose key was accepted."""

    role: Role
    revisions: Revisions
    """Read when the key was checked. The response reflects every write up to these."""
    key_hash: str
    rate_limit: int
    """Requests a minute, or 0 for no limit."""
    user: str | None = None
    """Of a token, which has the role `public` and the `key_hash` of the key that issued it."""

    @property
    def identity(self) -> Hashable:
        """Whose requests count toward one rate."""
        return self.key_hash, self.user

    @property
    def is_browser(self) -> bool:
        """Whether anyone may have got hold of the key."""
        return self.role is Role.PUBLIC

    def require_for(self, users: Sequence[str], role: Role) -> None:
        """Let in a key with the role, or a token if it names no user but its own."""
        if self.user is None:
            self.require(role)
        elif any(user != self.user for user in users):
            raise Forbidden("A token is for one user, and this request names another.")

    def require(self, role: Role) -> None:
        if not self.role.includes(role):
            if self.user is not None:
                raise Forbidden(f"This needs a key with the role '{role}', and a token cannot do it.")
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

    async def authenticate(self, authorization: str, users: Sequence[str], wants_history: bool = False) -> Caller:
        """Check an `Authorization` header. The one query that this takes also reads the revisions of `users`.

        With `wants_history` it may read their histories too, but only for a key that was valid a moment ago.
        """
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("Send a key as the header 'Authorization: Bearer KEY'.")
        key_hash = keys.hash_secret(secret := secret.strip())
        revisions = await self._revisions.read(users, with_histories=wants_history and key_hash in self._keys)
        if self._revision < revisions.shared.keys:
            await self._reload()
        if (key := self._keys.get(key_hash)) is None:
            if secret.startswith(tokens.PREFIX):
                key_hash, user = await self._transactions.read(tokens.verify, secret, self._keys)
                return Caller(Role.PUBLIC, revisions, key_hash, self._settings.token_rate_limit, user)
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
