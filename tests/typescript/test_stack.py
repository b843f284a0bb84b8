"""The TypeScript package and the web page, against one `moorlog dev --shared`.

The manual's walk-through and the page's other tests use a registry of accounts.
"""

import json
import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from moorlog import Moorlog
from moorlog.cli import main
from moorlog.dev.local_user import SAMPLES
from tests.support.api import Caller, scripted_server
from tests.support.browser import browser, page
from tests.support.llm import facts, said_in, scripted_llm
from tests.support.manual import running_dev
from tests.support.node import need_node, node, vitest
from tests.support.waiting import wait_for

__all__ = ["browser", "page"]


def facts_about_the_speaker(request):
    said = "\n".join(said_in(request)["userSaid"])
    return facts(*(line for line in said.splitlines() if line.startswith("I ")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dev")


@pytest.fixture(scope="module")
def env(folder):
    """The stack's settings, and those of a tenant that may erase."""
    with scripted_llm() as llm:
        llm.distil = facts_about_the_speaker
        given = {f"MOORLOG_{name.upper()}": value for name, value in llm.settings.items()}
        given["MOORLOG_SWEEP_INTERVAL"] = "0.5"
        with running_dev(folder, "--shared", env=given) as env:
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


def test_the_link_from_dev_signs_in_to_samples_and_a_shared_ledgers_path(env, folder, page):
    def new_link(*options):
        return CliRunner().invoke(main, ["dev", "--link", *options])

    assert "no local stack is running" in new_link("--dir", str(folder)).output
    link = new_link("--dir", str(folder / ".moorlog")).stdout.strip()
    page.goto(link)
    expect(page.locator("#list > .memory")).to_have_count(len(SAMPLES))
    assert page.url == f"{env['MOORLOG_API_URL']}/#log"
    expect(page.locator(".superseded")).to_contain_text(re.compile("Lisbon.*Replaced by.*Berlin"))
    expect(page.locator("#parity-verdict")).to_have_text("In parity")

    page.locator(".memory", has_text="peanuts").get_by_role("link", name="Verify").click()
    expect(page.locator(".verdict")).to_have_text("Verified")
    expect(page.locator(".path .end small")).to_have_text(
        ["leaf #1", "root of #0–5", "checkpoint", "ledger's root"]
    )
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save bundle").click()
    checked = CliRunner().invoke(main, ["verify", "--json", str(saving.value.path())], env=env)
    existed_by = json.loads(checked.stdout)["existedBy"].replace("Z", ".000Z")
    expect(page.locator(".existed time")).to_have_attribute("datetime", existed_by)

    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#farewell")).to_have_text("You are signed out.")
    page.goto(link)
    expect(page.get_by_role("alert")).to_have_text("That link is wrong, or no longer works.")
