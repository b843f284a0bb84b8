"""Which log a record goes to: the one that it names, or the one that the command does."""

from dataclasses import dataclass, field
from functools import lru_cache

from solders.pubkey import Pubkey

from moorlog.chain.keys import parse_pubkey
from moorlog.crypto.names import Namespace
from moorlog.errors import InputError

_parse_owner = lru_cache(maxsize=10_000)(parse_pubkey)


@dataclass
class Destination:
    """What `--owner`, `--tenant` and `--user` say. Two people's memories never go to one log."""

    owner: Pubkey | None = None
    namespace: Namespace | None = None
    user: str | None = None
    _sources: dict[str, object] = field(default_factory=dict)

    def resolve(self, owner: object, user: object, is_exported: bool) -> tuple[Pubkey, str]:
        """The log for a record with these two fields, and its user's name if it has one."""
        text = owner.strip() if isinstance(owner, str) else ""
        named = None if owner is None else _parse_owner(text)
        if self.namespace:
            return self._of_tenant(self.namespace, named, user, is_exported)
        if self.owner is None:
            if named is None:
                option = "--owner, or --tenant and --user" if user is None else "--tenant"
                raise InputError(f"there is no 'owner' field; say whose it is with {option}")
            return named, ""
        if named is None:
            self._require_one("user", user)
        elif named != self.owner:
            raise InputError("the record's owner is not the one that --owner names")
        return self.owner, ""

    def _of_tenant(
        self, namespace: Namespace, named: Pubkey | None, user: object, is_exported: bool
    ) -> tuple[Pubkey, str]:
        name = self.user if user is None else str(user) if type(user) is int else user
        if name is None:
            raise InputError("the record names no user; say whose it is with --user")
        if not isinstance(name, str):
            raise InputError("user must be text")
        if self.user not in (None, name):
            raise InputError("the record's user is not the one that --user names")
        owner = namespace.owner_of(name)
        # Each deployment gives a tenant another namespace, and so gives its users other owners.
        if is_exported and user is None:
            self._require_one("owner", named)
        elif not is_exported and named is not None and named != owner:
            raise InputError("the record's owner is not that of the tenant's user")
        return owner, name

    def _require_one(self, name: str, source: object) -> None:
        if source is not None and self._sources.setdefault(name, source) != source:
            raise InputError(f"this is the file's second {name}, but all would go to one log")
