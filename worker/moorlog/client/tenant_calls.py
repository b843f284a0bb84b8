"""The SDK's calls that only a tenant's backend makes. Each owner is derived again before use."""

from urllib.parse import urlencode

from solders.pubkey import Pubkey

from moorlog.client.errors import ApiError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.proof.bundle import FalseProofError
from moorlog.protocol.owners import owner_of_name
from moorlog.protocol.views import UserPage, UserToken, UserView

_PAGE_SIZE = 1_000


class UserReader:
    """A tenant's users, a page at a time."""

    def __init__(self, http: Http, namespace: bytes) -> None:
        self._http = http
        self._namespace = namespace
        self._cursors = [""]
        self.has_more = True

    def next_page(self) -> Steps[list[UserView]]:
        query = urlencode({"cursor": self._cursors[-1], "limit": _PAGE_SIZE})
        page = yield from self._http.ask(UserPage, f"/v1/users?{query}")
        if page.next in self._cursors:
            raise ApiError("the server's pages lead nowhere")
        for user in page.users:
            _check_owner(user.owner, owner_of_name(self._namespace, user.name))
        self._cursors.append(page.next or "")
        self.has_more = page.next is not None
        return page.users


def create_token(http: Http, owner: Pubkey) -> Steps[UserToken]:
    token = yield from http.ask(UserToken, "/v1/tokens", {})
    _check_owner(token.owner, owner)
    return token


def _check_owner(named: str, derived: Pubkey) -> None:
    if named != str(derived):
        raise FalseProofError(
            3, f"the server does not give this user the owner {derived}: is the namespace right?"
        )
