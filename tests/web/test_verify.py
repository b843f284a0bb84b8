import json

from playwright.sync_api import expect

from tests.support.browser import Held, expect_plain_words, follow, look_again, press, sign_in
from tests.support.logs import anchor, new_owner, tamper


def choose(page, *texts, encoding="utf-8"):
    files = [
        {"name": "b.json", "mimeType": "application/json", "buffer": text.encode(encoding)}
        for text in texts
    ]
    page.locator("#bundle-file").set_input_files(files)


def test_a_verdict_follows_its_memory_from_pending_to_erased(api, page, me, damage):
    memory_id = me.remember("Likes tea")["id"]
    sign_in(page, me, "log")
    follow(page.locator("#list"), "Verify")
    verdict, save = page.locator(".verdict"), page.get_by_role("button", name="Save bundle")
    expect(verdict).to_have_text("Pending")
    expect(save).to_have_count(0)

    set_stall(api, me, "damaged")
    look_again(page)
    expect(verdict).to_have_text("Stalled")
    follow(page, "Log")
    expect(page.locator("#parity")).to_contain_text("StalledAnchoring has stopped")
    page.route("**/proof", lambda route: route.abort())
    page.go_back()
    expect(verdict).to_have_text("Not checked")
    page.unroute("**/proof")
    look_again(page)
    expect(verdict).to_have_text("Stalled")
    set_stall(api, me, None)
    look_again(page)
    expect(verdict).to_have_text("Pending")

    anchor(api.stack)
    expect(verdict).to_have_text("Verified")
    expect(save).to_be_visible()
    expect(page.locator(".existed")).to_contain_text("It existed by")

    with damage(0):
        press(page, "Check again")
        expect(verdict).to_have_text("Damaged")
        expect(verdict).to_have_attribute("data-state", "false")
        expect_plain_words(page.locator(".result"))
    me.post("/v1/erase", ids=[memory_id])
    look_again(page)
    expect(verdict).to_have_text("Erased")
    assert "Likes tea" not in page.locator("#verify").inner_text()


def test_a_verdict_goes_with_what_it_was_checked_against(api, page, me):
    bundle = me.get(f"/v1/memories/{anchored(api, me)}/proof").text
    page.goto(f"{api.url}/#verify")
    verdict, reason = page.locator(".verdict"), page.locator(".reason")
    choose(page, bundle)
    expect(verdict).to_have_text("Verified")

    node, elsewhere = page.get_by_label("RPC node"), f"{api.url}/another-cluster"
    node.fill("half an addr")
    expect(verdict).to_have_text("Not checked")
    node.press("Enter")
    expect(page.locator("#trust [role=alert]")).to_contain_text("starts with https://")
    asking = Held(page, elsewhere)
    node.fill(elsewhere)
    node.blur()
    expect(verdict).to_have_text("Checking…")
    asking.route.fulfill(json={"result": str(new_owner())})
    expect(verdict).to_have_text("Not verified: another cluster")
    press(page, "Check again")
    expect(verdict).to_have_text("Unknown")

    page.reload()
    expect(node).to_have_value(elsewhere)
    node.fill("")
    page.get_by_label("Owner").fill(str(new_owner()))
    press(page, "Use these")
    choose(page, bundle)
    expect(verdict).to_have_text("Not verified: another owner")
    expect(reason).to_contain_text("the Owner field says")
    press(page, "Clear the Owner field")
    expect(verdict).to_have_text("Verified")
    page.get_by_label("Registry").fill(str(me.owner))
    press(page, "Check again")
    expect(verdict).to_have_text("Not verified: another registry")


def test_a_stranger_checks_files_on_a_phone(api, phone, me):
    pending = me.get(f"/v1/memories/{me.remember('Early')['id']}/proof").text
    bundle = me.get(f"/v1/memories/{anchored(api, me)}/proof").text
    phone.goto(f"{api.url}/#verify")
    verdict = phone.locator(".verdict")
    choose(phone, bundle, encoding="utf-8-sig")
    expect(verdict).to_have_text("Verified")

    phone.locator("#drop").scroll_into_view_if_needed()
    expect(verdict).not_to_be_in_viewport()
    half_null = json.dumps(json.loads(bundle) | {"onchainRoot": None})
    choose(phone, bundle.replace("tea", "gin"), half_null, pending, "hello", "{}")
    expect(verdict).to_have_text(["False", "False", "Pending", "Not checked", "Not checked"])
    expect(verdict.first).to_be_in_viewport()
    expect(phone.get_by_role("button", name="Save bundle")).to_have_count(0)
    for words in phone.locator(".reason, .false .note").all():
        expect_plain_words(words)

    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "b.json"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    phone.evaluate(drop, bundle)
    expect(verdict).to_have_text(["Verified"])
    with phone.expect_download() as saving:
        press(phone, "Save bundle")
    assert saving.value.path().read_text("utf-8") == bundle


def anchored(api, me):
    memory_id = me.remember("Likes tea")["id"]
    anchor(api.stack)
    return memory_id


def set_stall(api, me, stall):
    whose = "user_id = (SELECT id FROM users WHERE owner_pubkey = :owner)"
    sql = f"UPDATE logs SET stall = :stall, stall_reason = :stall WHERE {whose}"
    tamper(api.stack, sql, stall=stall, owner=str(me.owner))
