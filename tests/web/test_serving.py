"""What the server gives the page."""

import tomllib

from tests.support.agent import RPC_KEY
from tests.support.api import Api, http
from tests.support.logs import anchor
from tests.support.manual import ROOT


def test_every_file_is_served_under_the_policy_and_none_holds_the_operators_node(api):
    names = [path.name for path in (ROOT / "worker/moorlog/api/web").iterdir()]
    for path in ["/", "/v1/site", *(f"/web/{name}" for name in names)]:
        response = api.stranger.get(path)
        assert response.is_success and RPC_KEY not in response.text + str(response.headers)
        assert (
            path == "/v1/site"
            or "default-src 'none'" in response.headers["Content-Security-Policy"]
        )
    assert api.stranger.get("/web/page.py").status_code == 404
    packaging = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert "web/*" in packaging["package-data"]["moorlog.api"]


def test_batches_come_newest_first_and_to_their_owner_alone(api, me):
    for n in range(3):
        me.remember(f"memory {n}")
        anchor(api.stack)
    me.remember("pending")
    first = me.get("/v1/batches", limit=2).json()
    rest = me.get("/v1/batches", cursor=first["next"]).json()
    assert [batch["toCount"] for batch in first["batches"] + rest["batches"]] == [3, 2, 1]
    assert (first["anchoredCount"], rest["next"]) == (3, None)
    assert api.caller().get("/v1/batches").json()["batches"] == []


def test_the_local_chain_lets_in_only_local_pages(services):
    def allowed(origin):
        asked = http.options(services.chain.url, headers={"Origin": origin})
        return asked.headers.get("Access-Control-Allow-Origin") == origin

    origins = ["http://127.0.0.1:80", "http://localhost", "http://localhost.example", "null"]
    assert list(map(allowed, origins)) == [True, True, False, False]


def test_a_chat_can_recall_and_leave_the_storing_to_its_caller(me, llm):
    me.remember("Likes green tea")
    said = [{"role": "user", "content": "Which tea do I like?"}]
    stream = me.post("/v1/chat", messages=said, ingest=False).text
    assert "recalled" in stream and "done" in stream and llm.requests == llm.chats
    assert me.post("/v1/chat", messages=said, ingest=True, memory=False).status_code == 400


def test_with_no_model_and_no_public_node_the_site_names_neither(api, me):
    bare = Api(api.stack, rpc_url=f"{api.stack.rpc.url}/?key={RPC_KEY}").ready()
    site = bare.stranger.get("/v1/site").json()
    assert (site["rpcUrl"], site["model"], site["url"]) == (None, None, bare.url)
    assert "MOORLOG_LLM_URL" in me.at(bare).post("/v1/ingest", messages=[]).json()["error"]
