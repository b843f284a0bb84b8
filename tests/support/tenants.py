"""A tenant, and callers who use its service key."""

import secrets
from typing import NamedTuple
from urllib.parse import quote

from moorlog.auth import tenants
from moorlog.protocol.owners import owner_of_name
from tests.support.api import Caller
from tests.support.logs import vault_of


class NamedCaller(Caller):
    """Its `headers` name the user."""

    def request(self, method, path, headers=None, **options):
        return super().request(method, path, self.headers | (headers or {}), **options)


class Backend(NamedTuple):
    url: str
    label: str
    namespace: bytes
    key: str

    @classmethod
    def create(cls, api, **caps):
        label = f"tenant-{secrets.token_hex(4)}"
        made = tenants.create(vault_of(api.stack), label, **caps)
        return cls(api.url, label, bytes.fromhex(made.namespace), made.key)

    @property
    def itself(self):
        return Caller(self.url, self.key)

    def user(self, name):
        caller = NamedCaller(self.url, self.key, owner_of_name(self.namespace, name))
        caller.headers = {"Moorlog-User": quote(name, safe="")}
        return caller

    def token(self, name):
        user = self.user(name)
        made = user.post("/v1/tokens")
        assert made.status_code == 201, made.text
        return Caller(self.url, made.json()["token"], user.owner)

    def names(self):
        return {each["name"] for each in self.itself.get("/v1/users").json()["users"]}
