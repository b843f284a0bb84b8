from contextlib import contextmanager

import pytest

from tests.support.agent import api, endpoint, llm
from tests.support.browser import browser, page
from tests.support.logs import tamper

__all__ = ["api", "browser", "endpoint", "llm", "page"]

_ROW = "user_id = (SELECT id FROM users WHERE owner_pubkey = :owner) AND leaf_index = :index"


@pytest.fixture
def me(api):
    return api.signed_in()


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": 360, "height": 640})
    return page


@pytest.fixture
def damage(api, me):
    """Changes or deletes one of the owner's rows for a while: other tests share the stack."""

    def update(change, index):
        sql = f"UPDATE memories SET {change} WHERE {_ROW}"
        tamper(api.stack, sql, owner=str(me.owner), index=index)

    @contextmanager
    def damaged(index, how="changed"):
        flip = "ciphertext = set_bit(ciphertext, 9, 1 - get_bit(ciphertext, 9))"
        away = index + 1_000 * (how == "deleted")
        update(flip if how == "changed" else f"leaf_index = {away}", index)
        try:
            yield
        finally:
            update(flip if how == "changed" else f"leaf_index = {index}", away)

    return damaged
