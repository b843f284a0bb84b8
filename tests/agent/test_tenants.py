"""A tenant's users, and the language model."""

from tests.support.llm import facts
from tests.support.tenants import Backend


def test_ingest_is_held_to_the_tenants_cap_on_users(api, llm):
    backend = Backend.create(api, max_users=1)
    llm.answers(facts("Loves tea."))

    def ingest(name):
        return backend.user(name).post("/v1/ingest", messages=[{"role": "user", "content": "Tea!"}])

    assert len(ingest("ada").json()["receipts"]) == 1
    assert (ingest("bob").json()["code"], backend.names()) == ("over_quota", {"ada"})
