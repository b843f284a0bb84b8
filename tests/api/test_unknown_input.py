"""No route ignores a field or a parameter. The routes are read from the OpenAPI document."""

import pytest

from tests.support.logs import new_owner


@pytest.fixture
def operations(api):
    paths = api.stranger.get("/openapi.json").json()["paths"]
    found = [
        (method.upper(), path.replace("{id}", "0" * 64), operation)
        for path, methods in paths.items()
        for method, operation in methods.items()
    ]
    assert len(found) >= 20
    return found


def test_every_route_refuses_an_unknown_parameter_without_quoting_it(me, operations):
    for method, path, _ in operations:
        refused = me.request(method, path, params={"created_after": "2026"})
        assert refused.status_code == 400, path
        assert "the query takes" in refused.text and "created_after" not in refused.text


def test_every_route_refuses_an_unknown_field_without_quoting_it(me, operations):
    for method, path, operation in operations:
        if operation["tags"] != ["Agents"]:  # tests/agent has a server with a model
            refused = me.request(method, path, json={"on_behalf_of": str(new_owner())})
            assert refused.status_code == 400, path
            assert "takes" in refused.text and "on_behalf_of" not in refused.text
    assert len(me.get("/v1/keys").json()["keys"]) == 1


def test_a_parameter_is_given_once(me):
    refused = me.request("GET", "/v1/memories?limit=1&limit=2")
    assert (refused.status_code, refused.json()) == (400, {"error": "limit: given more than once"})


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 204), (b" { }\n", 204), (b"[]", 400), (b" " * 2_000, 400)],
    ids=["none", "empty", "list", "long"],
)
def test_a_call_without_a_body_takes_an_empty_one(me, body, status):
    made = me.request("POST", "/v1/keys").json()
    assert me.request("DELETE", f"/v1/keys/{made['id']}", content=body).status_code == status


def test_a_link_to_the_page_may_carry_a_query(api):
    assert api.stranger.get("/", utm_source="mail").status_code == 200
