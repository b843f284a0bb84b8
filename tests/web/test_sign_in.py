from pathlib import Path

from playwright.sync_api import expect
from solders.keypair import Keypair

from tests.support.browser import Held, enter_key, follow, look_again, press, sign_in


def test_a_wallet_shows_that_it_waits_and_signs_only_at_this_sites_address(api, page):
    wallet, signed = Keypair(), []

    def sign(message):
        signed.append(bytes(message))
        return list(bytes(wallet.sign_message(bytes(message))))

    page.expose_function("walletAddress", lambda: str(wallet.pubkey()))
    page.expose_function("walletSign", sign)
    page.add_init_script(path=Path(__file__).with_name("wallet.js"))
    page.goto(api.url.replace("127.0.0.1", "localhost"))
    follow(page, api.url)

    page.evaluate("window.walletPrompt = new Promise(() => {}); null")
    press(page, "Sign in with Test Wallet")
    expect(page.get_by_role("status")).to_contain_text("Waiting for you to approve in Test Wallet")
    enter_key(page, api.stranger._replace(token="wrong"))  # it is not dropped meanwhile
    expect(page.locator("#key-form [role=alert]")).to_contain_text("That key is wrong")

    page.evaluate("window.walletPrompt = null")
    foreign = {"message": "bank.example wants you to sign in with your Solana account:\n"}
    page.route("**/challenge", lambda route: route.fulfill(json=foreign), times=1)
    press(page, "Sign in with Test Wallet")
    expect(page.get_by_role("alert")).to_contain_text("for another site")
    assert signed == []

    press(page, "Sign in with Test Wallet")
    expect(page.locator("#account code")).to_have_attribute("title", str(wallet.pubkey()))


def test_signing_out_ends_each_tabs_sign_in_on_the_server_and_keeps_nothing(api, page, me):
    other_tab, again = page.context.new_page(), api.signed_in(me.owner)
    sign_in(other_tab, again)
    other_tab.get_by_label("Message").fill("a private draft")
    sign_in(page, me)
    press(page, "Sign out")
    for tab, caller in (page, me), (other_tab, again):
        expect(tab.locator("#farewell")).to_have_text("You are signed out.")
        assert caller.get("/v1/me").status_code == 401
        kept = tab.evaluate("JSON.stringify([sessionStorage, localStorage])")
        assert "private" not in kept and caller.token not in kept and str(me.owner) not in kept

    enter_key(page, api.signed_in())
    page.route("**/sign-out", lambda route: route.abort())
    press(page, "Sign out")
    expect(page.locator("#farewell")).to_contain_text("the server could not be told")
    enter_key(page, api.caller())
    press(page, "Sign out")
    expect(page.locator("#farewell")).to_contain_text("works until it is revoked")


def test_a_link_signs_in_only_on_a_local_stack(api, page, me):
    elsewhere = api.url.replace("127.0.0.1", "hosted.localhost")  # Chromium's name for loopback
    page.goto(f"{elsewhere}/#sign-in/{me.token}")
    expect(page.get_by_role("alert")).to_contain_text("only on a local stack")
    assert me.token not in page.url and me.token not in page.evaluate(
        "JSON.stringify(sessionStorage)"
    )


def asks_before_leaving(page):
    return not page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_leaving_and_signing_out_ask_first_while_something_is_unsaved(page, me, llm):
    sign_in(page, me, "log")
    saving, asked = Held(page, "**/v1/memories"), []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_label("Add a memory").fill("Likes tea")
    press(page, "Sign out")
    press(page, "Remember")
    press(page, "Sign out")
    saving.route.continue_()
    expect(page.locator("#list .text")).to_have_text("Likes tea")
    expect(page.locator("#add")).to_contain_text("Saved as #0")
    assert not asks_before_leaving(page)

    follow(page, "Chat")
    replying = Held(page, "**/v1/chat")
    page.get_by_label("Message").fill("I like rum")
    assert asks_before_leaving(page)
    page.keyboard.press("Enter")
    press(page, "Sign out")
    assert asked == ["Something is not saved yet. Sign out, and lose it?"] * 3
    with page.expect_event("dialog") as leaving:
        page.close(run_before_unload=True)
    assert leaving.value.type == "beforeunload"
    replying.route.abort()


def test_the_page_works_and_warns_when_its_storage_is_full_or_blocked(page, me):
    sign_in(page, me)
    message, warning = page.get_by_label("Message"), page.get_by_text("storage is full or blocked")
    page.evaluate("""() => {
        for (let size = 2 ** 22; size >= 1; size /= 2) {
            try { sessionStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    message.fill("A draft that has no room")
    expect(warning).to_be_visible()
    message.fill("")
    expect(warning).to_have_count(0)

    page.add_init_script("""for (const name of ["sessionStorage", "localStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("denied"); } });
    }""")
    page.reload()
    enter_key(page, me)
    expect(message).to_be_visible()
    expect(warning).to_be_visible()
    assert asks_before_leaving(page)


def test_work_outlasts_a_reload_and_a_sign_in_but_is_not_shown_to_another(api, page, me, llm):
    sign_in(page, me)
    message = page.get_by_label("Message")
    message.fill("Hello there")
    message.press("Enter")
    expect(page.locator(".assistant")).to_have_attribute("data-state", "done")
    expect(page.get_by_text("Remembering")).to_have_count(0)
    message.fill("Half a thou")
    page.reload()
    expect(page.locator("#turns .text")).to_have_text(["Hello there", "Noted."])

    follow(page, "Log")
    saving = Held(page, "**/v1/memories")
    page.get_by_label("Add a memory").fill("Likes tea")
    press(page, "Remember")
    me.post("/v1/auth/sign-out")
    saving.route.continue_()
    expect(page.get_by_text("Your sign-in has ended")).to_be_visible()
    enter_key(page, again := api.signed_in(me.owner))
    expect(page.locator("#list .text")).to_have_text("Likes tea")
    follow(page, "Chat")
    expect(page.locator("#turns .text")).to_have_text(["Hello there", "Noted."])
    expect(message).to_have_value("Half a thou")

    again.post("/v1/auth/sign-out")
    look_again(page)
    enter_key(page, api.signed_in())
    expect(page.locator("#opening")).to_be_visible()
    expect(message).to_have_value("")
