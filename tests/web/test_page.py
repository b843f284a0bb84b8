import json
import re
import tomllib
from pathlib import Path

from playwright.sync_api import expect
from solders.keypair import Keypair

from tests.support.agent import RPC_KEY
from tests.support.api import Api, http
from tests.support.browser import sign_in
from tests.support.llm import Raw, facts
from tests.support.logs import anchor

ROOT = Path(__file__).parents[2]
FACT = "Never ship on Fridays"
MARKUP = '<img src=x onerror="document.title=1"><script>alert(1)</script> **&amp;**'


def say(page, words):
    """Returns the finished reply."""
    page.get_by_label("Message").fill(words)
    page.keyboard.press("Enter")
    reply = page.locator(".turn.assistant").last
    expect(reply).to_have_attribute("aria-busy", "false")
    return reply


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_fact_is_learned_applied_and_verified(api, page, me, llm):
    sign_in(page, me)
    llm.answers(facts(FACT))
    expect(say(page, FACT)).to_contain_text("1 memory saved")

    llm.answers(facts("Asked with memory off"))
    press(page, "New conversation")
    page.get_by_role("switch", name="Memory").click()
    expect(say(page, "Can we ship this Friday?")).to_have_text("Noted.")
    assert FACT not in str(llm.requests[-1]) and llm.requests[-1] is llm.chats[-1]

    llm.answers(facts())
    press(page, "New conversation")
    page.get_by_role("switch", name="Memory").click()
    reply = say(page, "Can we ship this Friday?")
    system, question = (message["content"] for message in llm.chats[-1]["messages"])
    assert FACT in question and FACT not in system
    reply.get_by_text("1 memory applied").click()
    expect(reply.locator(".memory")).to_contain_text(re.compile(rf"{FACT}.*score 0\.\d\d.*pending"))
    anchor(api.stack)
    expect(reply.locator(".memory")).to_contain_text("anchored")

    reply.get_by_role("link", name="Verify").click()
    expect(page.locator(".verdict")).to_have_text("Verified")
    expect(page.locator(".result blockquote")).to_have_text(FACT)
    expect(page.locator(".existed")).to_contain_text("It existed by")
    assert me.get("/v1/me").json()["memoryCount"] == 1


def test_text_stays_text_and_a_failed_reply_keeps_the_message(page, me, llm):
    me.remember(MARKUP)
    sign_in(page, me)
    llm.reply = lambda _: [MARKUP]
    reply = say(page, MARKUP)
    assert reply.locator(".text").all_text_contents() == [MARKUP] * 2
    llm.reply = lambda _: Raw("", 500)
    expect(say(page, "Hello?").get_by_role("alert")).to_contain_text("model is unavailable")
    expect(page.get_by_label("Message")).to_have_value("Hello?")

    page.get_by_role("link", name="Log", exact=True).click()
    expect(page.locator("#log-list .text")).to_have_text(MARKUP)
    page.locator("#log-list").get_by_role("link", name="Verify").click()
    expect(page.locator(".result blockquote")).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


def test_the_log_by_keyboard_on_a_phone(api, page, me):
    page.set_viewport_size({"width": 360, "height": 720})
    for n in range(26):
        me.remember(f"Filler {n} {'x' * 80}")
    sign_in(page, me, "log")
    for key in ["Tab", *"Likes tea", "Tab", "Enter"]:
        page.keyboard.press(key)
    newest = page.locator("#log-list .memory").first
    expect(newest).to_contain_text(re.compile("Likes tea.*pending"))
    newest.get_by_role("button", name="Supersede").press("Enter")
    for key in ["End", *" no more", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".superseded .text")).to_have_text("Likes tea")
    page.get_by_role("button", name="Show older").press("Enter")
    expect(page.locator("#log-list .memory")).to_have_count(28)

    page.get_by_label("Search memories").fill("likes tea")
    page.keyboard.press("Enter")
    expect(page.locator("#hits .text").first).to_have_text("Likes tea no more")
    assert "Likes tea" not in page.locator("#hits .text").all_text_contents()

    expect(page.locator("#parity-verdict")).to_have_text("Nothing on chain yet")
    anchor(api.stack)
    expect(page.locator("#parity-verdict")).to_have_text("In parity")
    expect(page.locator("#timeline li")).to_contain_text("#0–27 finalized")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#hits").get_by_role("link", name="Verify").first.press("Enter")
    expect(page.locator(".verdict")).to_have_text("Verified")
    expect(page.locator(".path .sibling")).to_have_text(
        [re.compile(f"^{span}") for span in ["#26", "#24–25", "#16–23", "#0–15"]]
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_equal_counts_are_not_parity(api, page, me):
    me.remember("Likes tea")
    anchor(api.stack)
    doctored = json.loads(me.get("/v1/memories").text.replace("tea", "gin"))
    page.route("**/v1/memories?*", lambda route: route.fulfill(json=doctored))
    sign_in(page, me, "log")
    expect(page.locator("#parity-verdict")).to_have_text("Roots differ")
    expect(page.locator(".counts b")).to_have_text(["1", "1"])

    page.unroute("**/v1/memories?*")
    me.remember("Likes rum")
    page.reload()
    expect(page.locator("#parity-verdict")).to_have_text("1 pending")

    # The anchored memory is now blank, and only a record that is still pending explains it.
    assert api.signed_in(me.owner).post("/v1/erase", all=True).is_success
    page.reload()
    expect(page.locator("#parity-verdict")).to_have_text("2 pending")
    shown = ["Erasure record for all before #2", "Erased", "Erased"]
    expect(page.locator("#log-list .text")).to_have_text(shown)


def test_a_stranger_checks_a_file_against_a_node_of_their_choice(api, page, me):
    memory_id = me.remember("Likes tea")["id"]
    anchor(api.stack)
    bundle = me.get(f"/v1/memories/{memory_id}/proof").text
    page.goto(f"{api.url}/#verify")
    expect(page.locator(".caveat")).to_be_visible()
    verdict = page.locator(".verdict")

    def choose(text, encoding="utf-8"):
        file = {"name": "b.json", "mimeType": "application/json", "buffer": text.encode(encoding)}
        page.locator("#bundle-file").set_input_files(file)

    choose(bundle.replace("tea", "gin"))
    expect(verdict).to_have_text("False")
    choose(bundle, "utf-8-sig")
    expect(verdict).to_have_text("Verified")
    choose("hello")
    expect(page.locator(".reason")).to_contain_text("Not a proof bundle")
    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "b.json"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, bundle)
    expect(verdict).to_have_text("Verified")
    with page.expect_download() as saving:
        press(page, "Save bundle")
    assert saving.value.path().read_text("utf-8") == bundle

    page.get_by_label("RPC node").fill(f"{api.url}/no-node")
    press(page, "Check again")
    expect(verdict).to_have_text("Unknown")
    page.get_by_label("Registry").fill(str(me.owner))
    press(page, "Check again")
    expect(verdict).to_have_text("False")
    page.reload()
    expect(page.get_by_label("RPC node")).to_have_value(f"{api.url}/no-node")


def test_a_wallet_signs_only_this_sites_challenge(api, page):
    wallet, signed = Keypair(), []

    def sign(message):
        signed.append(bytes(message))
        return list(bytes(wallet.sign_message(bytes(message))))

    page.expose_function("walletAddress", lambda: str(wallet.pubkey()))
    page.expose_function("walletSign", sign)
    page.add_init_script(path=Path(__file__).with_name("wallet.js"))
    page.goto(api.url)
    page.get_by_label("API key").fill("wrong")
    press(page, "Sign in")
    expect(page.locator("#sign-in-problem")).to_contain_text("is wrong")

    foreign = {"message": "bank.example wants you to sign in with your Solana account:\n"}
    page.route("**/challenge", lambda route: route.fulfill(json=foreign), times=1)
    press(page, "Sign in with Test Wallet")
    expect(page.locator("#sign-in-problem")).to_contain_text("challenge is not for")
    assert signed == []

    press(page, "Sign in with Test Wallet")
    expect(page.locator("#who code")).to_have_attribute("title", str(wallet.pubkey()))
    session = api.stranger._replace(token=page.evaluate("sessionStorage['moorlog.token']"))
    assert session.get("/v1/me").status_code == 200
    press(page, "Sign out")
    expect(page.locator("#sign-in")).to_be_visible()
    assert session.get("/v1/me").status_code == 401

    keyed = api.caller()
    sign_in(page, keyed)
    press(page, "Sign out")
    expect(page.locator("#sign-in")).to_be_visible()
    assert keyed.get("/v1/me").status_code == 200


def test_with_no_model_and_no_public_node_the_page_says_so_and_the_rest_works(api, page, me):
    bare = me.at(Api(api.stack, rpc_url=f"{api.stack.rpc.url}/?key={RPC_KEY}").ready())
    assert bare.get("/v1/site").json()["rpcUrl"] is None
    assert "MOORLOG_LLM_URL" in bare.post("/v1/ingest", messages=[]).json()["error"]
    sign_in(page, bare)
    expect(page.get_by_text("MOORLOG_LLM_URL")).to_be_visible()
    page.get_by_role("link", name="Log", exact=True).click()
    page.get_by_label("Add a memory").fill("Likes tea")
    press(page, "Remember")
    expect(page.locator("#log-list .text")).to_have_text("Likes tea")
    expect(page.locator("#parity-reason")).to_contain_text("Name an RPC node")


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
