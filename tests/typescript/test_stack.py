"""The TypeScript package and the web page, against one `moorlog dev --shared`.

The manual's walk-through and the page's other tests use a registry of accounts.
"""

import json

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from moorlog import Moorlog
from moorlog.cli import main
from tests.support.api import Caller, scripted_server
from tests.support.browser import browser, page, sign_in
from tests.support.llm import facts, said_in, scripted_llm
from tests.support.manual import running_dev
from tests.support.node import need_node, node, vitest
from tests.support.waiting import wait_for

__all__ = ["browser", "page"]


def facts_about_the_speaker(request):
    said = "\n".join(said_in(request)["userSaid"])
    return facts(*(line for line in said.splitlines() if line.startswith("I ")))


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    """The stack's settings, and those of a tenant that may erase."""
    with scripted_llm() as llm:
        llm.distil = facts_about_the_speaker
        given = {f"MOORLOG_{name.upper()}": value for name, value in llm.settings.items()}
        given["MOORLOG_SWEEP_INTERVAL"] = "0.5"
        with running_dev(tmp_path_factory.mktemp("dev"), "--shared", env=given) as env:
            made = CliRunner().invoke(main, ["tenant", "create", "shop", "--can-erase"], env=env)
            yield env | dict(line.split("=", 1) for line in made.stdout.splitlines())


@pytest.fixture
def backend(env):
    given = env["MOORLOG_API_URL"], env["MOORLOG_API_KEY"]
    with Moorlog(*given, namespace=env["MOORLOG_NAMESPACE"]) as backend:
        yield backend


def test_the_client_the_middleware_and_a_generated_client(env, backend):
    need_node()
    asker = Caller(env["MOORLOG_API_URL"], backend.user("asker").create_token().token)
    asker.remember("Something to find.")
    wait_for(lambda: asker.post("/v1/recall", query="loaded?").is_success, 200, "the embedder")
    vitest("stack", env | {"KIND": "shared"})


def test_the_client_runs_in_a_browser_at_another_origin(env, backend, page, tmp_path):
    options = {"config": False, "entry": "src/index.ts", "outDir": str(tmp_path), "dts": False}
    options |= {"platform": "browser", "deps": {"alwaysBundle": ["**"]}}
    node("--eval", f"import('tsdown').then(({{ build }}) => build({json.dumps(options)}))")
    user = backend.user("visitor").create_token()
    given = {"url": env["MOORLOG_API_URL"], "apiKey": user.token, "owner": user.owner, "retries": 0}
    given |= {"rpcUrl": env["MOORLOG_RPC_URL"], "registry": env["MOORLOG_REGISTRY"]}
    script = """async (given) => {
        const { Moorlog } = await import("/index.js");
        const log = new Moorlog(given);
        const { id } = await log.remember("Likes tea.");
        await log.waitUntilAnchored(id);
        const wallet = { address: given.owner };
        const refused = [log.get("0".repeat(64)), log.signIn(wallet)].map((it) => it.catch(String));
        return [(await log.verifyLog()).anchoredCount, ...(await Promise.all(refused))];
    }"""
    page.route("**/index.js", lambda route: route.fulfill(path=tmp_path / "index.js"))
    with scripted_server(lambda _: (200, "", {"Content-Type": "text/html"})) as elsewhere:
        page.goto(elsewhere)
        assert page.evaluate(script, given) == [
            1,
            "NotFoundError: there is no such memory (HTTP 404)",
            "ApiError: the server did not answer",
        ]


def test_the_page_shows_and_checks_a_shared_log_with_erasures(env, backend, page):
    log = backend.user("reader")
    secret, kept = log.remember_many(["Has diabetes.", "Likes tea."])
    log.wait_until_anchored(kept.id)
    me = Caller(env["MOORLOG_API_URL"], log.create_token().token)
    verdict, texts = page.locator("#parity-verdict"), page.locator("#log-list .text")
    sign_in(page, me, "log")
    expect(verdict).to_have_text("In parity")

    page.locator(".memory", has_text="tea").get_by_role("link", name="Verify").click()
    expect(page.locator(".verdict")).to_have_text("Verified")
    expect(page.locator(".evidence")).to_contain_text("The shared ledger")
    chain = {"rpc_url": env["MOORLOG_RPC_URL"], "registry": env["MOORLOG_REGISTRY"]}
    with Moorlog(me.url, me.token, owner=log.owner, **chain) as own:
        existed_by = f"{own.verify(kept.id).existed_by:%Y-%m-%dT%H:%M:%SZ}"
    expect(page.locator(".existed time")).to_have_attribute("datetime", existed_by)

    log.wait_until_anchored(log.erase(secret.id).id)
    for show in page.go_back, page.reload:
        show()
        expect(texts).to_have_text(["Erasure record for 1 memory", "Likes tea.", "Erased"])
        expect(page.locator(".counts b")).to_have_text(["3", "3"])
        expect(verdict).to_have_text("In parity")
    expect(page.locator("#log-list").get_by_role("button", name="Supersede")).to_have_count(1)
    page.get_by_role("link", name="Verify the erasure").click()
    expect(page.locator(".verdict")).to_have_text("Verified")

    def blank_the_tea(route):
        answer = route.fetch().json()
        for view in answer["memories"]:
            if view["id"] == kept.id:
                view |= {"content": None, "metadata": None, "salt": None, "erasedBy": secret.id}
        route.fulfill(json=answer)

    page.route("**/v1/memories?*", blank_the_tea)
    page.go_back()
    page.reload()
    expect(verdict).to_have_text("Not in parity")
    expect(page.locator("#parity-reason")).to_contain_text("Memory 1 is blank")
