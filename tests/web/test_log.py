import json
import re

from playwright.sync_api import expect

from tests.support.browser import (
    Held,
    enter_key,
    expect_plain_words,
    follow,
    look_again,
    press,
    sign_in,
)
from tests.support.logs import anchor


def remember(me, *contents):
    batch = me.post("/v1/memories/batch", memories=[{"content": each} for each in contents])
    return [receipt["id"] for receipt in batch.json()["receipts"]]


def card(page, index):
    return page.locator("#list > li", has=page.locator(f".details > span:text-is('#{index}')"))


def add(page, words):
    page.get_by_label("Add a memory").fill(words)
    press(page, "Remember")


def search(page, query):
    page.get_by_label("Search memories").fill(query)
    page.keyboard.press("Enter")


def test_nothing_typed_is_lost_while_another_write_is_under_way(page, me):
    sign_in(page, me, "log")
    expect(page.get_by_text("No memories yet.")).to_be_visible()
    first, texts = Held(page, "**/v1/memories"), page.locator("#list > li > .text")
    add(page, "First")
    add(page, "Second")
    page.get_by_label("Add a memory").fill("A draft")
    first.route.fetch()  # it is stored, but the answer is lost
    first.route.abort()
    expect(page.locator("#add .write").first).to_contain_text("FirstThis may not have been saved")
    press(page.locator("#add"), "Try again")
    expect(page.locator("#add .inset")).to_have_count(0)
    expect(texts).to_have_text(["Second", "First"])

    for index in 0, 1:
        press(card(page, index), "Supersede")
        card(page, index).get_by_role("textbox").fill(f"Edit {index}")
    page.reload()
    expect(page.get_by_label("Add a memory")).to_have_value("A draft")
    press(card(page, 0), "Save")
    expect(texts).to_have_text(["Edit 0", "Second", "First"])
    expect(card(page, 1).get_by_role("textbox")).to_have_value("Edit 1")

    search(page, "#2")  # a draft stays in sight when its memory leaves the list
    stray = page.locator("#add").get_by_label("Supersede #1 with")
    expect(stray).to_have_value("Edit 1")
    full = {"status": 403, "json": {"error": "full", "code": "over_quota"}}
    page.route("**/v1/memories", lambda route: route.fulfill(**full))
    for button, box, words, refusal in [
        ("Save", stray, "Edit 1", "#1 was not superseded. The log is full"),
        ("Remember", page.get_by_label("Add a memory"), "A draft", "This was not saved"),
    ]:
        press(page, button)
        expect(page.get_by_role("alert")).to_contain_text(refusal)
        press(page, "Edit")
        expect(box).to_have_value(words)
    expect(page.locator(".write")).to_have_count(0)

    me.post("/v1/erase", all=True)
    look_again(page)
    expect(stray).to_have_count(0)
    page.wait_for_function("() => !JSON.stringify(sessionStorage).includes('Edit 1')")


def test_it_shows_which_replaced_which_warns_and_puts_back(page, me):
    (tea,) = remember(me, "Likes tea")
    me.post("/v1/memories", content="Rome", key="city")
    me.post("/v1/memories", content="Paris", key="city")
    sign_in(page, me, "log")
    expect(card(page, 2).locator(".relation")).to_have_text("Replaces #1 Rome")
    expect(card(page, 1).locator(".relation")).to_contain_text("Replaced by #2 Paris")
    press(card(page, 1), "Supersede")
    expect(card(page, 1).get_by_role("alert")).to_contain_text("already replaced")
    press(card(page, 1), "Cancel")
    press(card(page, 1), "Put back")
    expect(card(page, 3)).to_contain_text("Puts back #1")

    press(card(page, 0), "Supersede")
    card(page, 0).get_by_role("textbox").fill("Likes rum")
    asking = Held(page, f"**/v1/memories/{tea}")
    press(card(page, 0), "Save")
    me.remember("Likes gin", supersedes=[tea])
    asking.route.continue_()
    expect(card(page, 0).get_by_role("alert")).to_contain_text("something else replaced")
    assert me.recall("") == ["Likes gin", "Rome"]
    press(card(page, 0), "Supersede anyway")
    expect(card(page, 5)).to_contain_text("Likes rum")

    follow(card(page, 0), "Verify")
    expect(page.locator(".result .relation")).to_contain_text("Replaced by #4 Likes gin")


def test_erasing_asks_first_and_gives_a_receipt(api, page, me):
    secret, kept = remember(me, "Has diabetes", "Likes tea")
    anchor(api.stack)
    sign_in(page, me, "log")
    press(card(page, 0), "Erase")
    page.keyboard.press("Enter")  # the focus is on "Keep it"
    expect(page.get_by_role("alertdialog")).to_have_count(0)

    refusal = api.caller(me.owner).post("/v1/erase", ids=[secret])
    page.route("**/erase", lambda it: it.fulfill(status=403, body=refusal.text), times=1)
    press(card(page, 0), "Supersede")
    press(card(page, 0), "Erase")
    press(page, "Erase for good")
    expect(card(page, 0).get_by_role("alert")).to_contain_text("This API key may not erase")
    press(card(page, 0), "Try again")
    shown = ["Erasure record for 1 memory", "Likes tea", "Erased"]
    expect(page.locator("#list > li > .text")).to_have_text(shown)
    with page.expect_download() as saving:
        press(card(page, 0), "Save receipt")
    assert json.loads(saving.value.path().read_text())["metadata"]["moorlog"]["erases"] == [secret]
    assert "diabetes" not in page.content() + page.evaluate("JSON.stringify(sessionStorage)")
    expect(page.locator("#parity-verdict")).to_have_text("1 pending")
    search(page, secret)
    expect(page.locator("#hit-count")).to_have_text("That memory was erased.")

    def blank_the_tea(route):
        answer = route.fetch().json()
        for view in answer["memories"]:
            if view["id"] == kept:
                view |= {"content": None, "metadata": None, "salt": None, "erasedBy": secret}
        route.fulfill(json=answer)

    page.route("**/v1/memories?*", blank_the_tea)
    press(page, "Compare now")
    expect(page.locator("#parity")).to_contain_text("Not in parityMemory 1 is blank")
    page.unroute_all(behavior="ignoreErrors")


def test_parity_is_dated_and_withdrawn_at_any_sign_against_it(api, page, me, damage):
    remember(me, *(f"Memory {n}" for n in range(30)))
    page.clock.install()
    sign_in(page, me, "log")
    verdict, parity = page.locator("#parity-verdict"), page.locator("#parity")
    expect(verdict).to_have_text("Nothing on chain yet")
    anchor(api.stack)
    expect(parity).to_contain_text(re.compile(r"In parity.*Compared at \d"))

    for how in "changed", "deleted":
        with damage(28, how):
            look_again(page)
            expect(parity).to_contain_text("DamagedMemory #28 was changed or deleted")
            expect(verdict).to_have_attribute("data-state", "false")
            expect(card(page, 28)).to_have_class(re.compile("damaged"))
            expect(page.locator("#list > li")).to_have_count(25)
            expect(page.locator(".counts b")).to_have_text(["30", "30"])
        press(parity, "Compare now")
        expect(verdict).to_have_text("In parity")

    with damage(1):  # it is not on the screen, and the reader does nothing
        page.clock.fast_forward("01:00")
        expect(parity).to_contain_text("Memory #1 was changed or deleted")
    press(parity, "Compare now")
    expect(verdict).to_have_text("In parity")
    unplaced = {"status": 500, "json": {"error": "a wrapped key is damaged", "code": "damaged"}}
    page.route("**/v1/memories?cursor=5&*", lambda route: route.fulfill(**unplaced))
    look_again(page)
    expect(parity).to_contain_text("Not in paritySomething stored is damaged")
    page.unroute("**/v1/memories?cursor=5&*")
    look_again(page)
    for stopped, words in (f"{api.url}/v1/**", "server"), (f"{api.stack.rpc.url}/", "RPC node"):
        expect(verdict).to_have_text("In parity")
        page.route(stopped, lambda route: route.abort())
        look_again(page)
        expect(parity).to_contain_text(f"Not comparedThe {words} did not answer")
        expect(verdict).to_have_attribute("data-state", "unknown")
        page.unroute(stopped)
        look_again(page)


def test_a_long_log_is_compared_on_request_and_that_goes_out_of_date(api, page, me):
    remember(me, "One", "Two")
    anchor(api.stack)
    source = api.stranger.get("/web/parity.js").text.replace("UNASKED = 2_000", "UNASKED = 1")
    page.route("**/parity.js", lambda it: it.fulfill(body=source, content_type="text/javascript"))
    page.clock.install()
    sign_in(page, me, "log")
    parity = page.locator("#parity")
    expect(parity).to_contain_text("Not comparedThat takes downloading 2 memories")
    press(parity, "Compare now")
    expect(parity).to_contain_text("In parity")
    page.clock.fast_forward("03:00")
    expect(parity).to_contain_text("Out of date")
    press(parity, "Compare now")
    expect(parity).to_contain_text("In parity")


def test_equal_counts_are_not_parity(api, page, me):
    remember(me, "Likes tea")
    anchor(api.stack)
    remember(other := api.caller(), "Likes gin")
    swapped = other.get("/v1/memories").json()
    sign_in(page, me, "log")
    expect(page.locator("#parity-verdict")).to_have_text("In parity")
    page.route("**/v1/memories?*", lambda route: route.fulfill(json=swapped))
    look_again(page)
    expect(page.locator("#parity")).to_contain_text("Not in parity")
    press(page, "Compare now")
    expect(page.locator("#parity-reason")).to_contain_text("do not hash to the root")
    expect(page.locator(".counts b")).to_have_text(["1", "1"])


def test_searching(page, me):
    long = "".join(f"Line {n}\r\n" for n in range(20))
    ids = remember(me, "Likes tea", long, *(f"Invoice {n} was paid" for n in range(30)))
    sign_in(page, me, "log")
    texts, summary = page.locator("#list > li > .text"), page.locator("#hit-count")
    slow = Held(page, "**/v1/recall")
    search(page, "invoice paid")
    expect(page.get_by_text("Searching…")).to_be_visible()
    expect(texts).to_have_count(0)
    search(page, "likes tea")
    expect(summary).to_contain_text("found for “likes tea”")
    slow.route.continue_()
    expect(texts.first).to_have_text("Likes tea")

    search(page, "invoice paid")
    expect(summary).to_contain_text("30 memories found for “invoice paid”. Showing the best 25.")
    page.get_by_label("Exact words").check()
    search(page, "was paid")
    expect(summary).to_have_text("30 memories found for “was paid”. Showing the newest 25.")
    press(page, "Show more")
    expect(summary).to_have_text("30 memories found for “was paid”.")
    search(page, "was due")
    expect(summary).to_contain_text("Nothing found for “was due”. Search leaves out replaced")
    cut_short = me.post("/v1/recall", query="paid", mode="substring", limit=26).json()
    page.route("**/v1/recall", lambda route: route.fulfill(json=cut_short))
    search(page, "paid")
    expect(summary).to_contain_text("At least 26 memories found")

    for query, found in ("#0", ["Likes tea"]), ("#137", []), (ids[2], ["Invoice 0 was paid"]):
        search(page, query)
        expect(summary).to_contain_text(query)
        expect(texts).to_have_text(found)
    search(page, "#1")
    expect(texts).to_contain_text("Line 7 …")
    press(page, f"Show all {len(long)} characters")
    expect(texts).to_contain_text("Line 19")


def test_on_a_phone_all_fits_and_back_returns_to_the_place(api, phone, me):
    remember(me, *(f"Filler {n} {'x' * 80}" for n in range(28)))
    anchor(api.stack)
    sign_in(phone, me, "log")
    press(phone, "Show older")
    press(card(phone, 2), "Supersede")
    assert card(phone, 2).get_by_role("textbox").bounding_box()["width"] > 250
    expect(card(phone, 2).locator("time")).to_be_visible()
    expect(phone.locator("#timeline li")).to_contain_text("#0–27 finalized")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360

    card(phone, 1).get_by_role("link", name="Verify").scroll_into_view_if_needed()
    place = card(phone, 1).bounding_box()["y"]
    follow(card(phone, 1), "Verify")
    expect(phone.locator(".verdict")).to_have_text("Verified")
    expect(phone.locator(".verdict")).to_be_in_viewport()
    expect(phone.locator(".sibling small")).to_have_text(["#0", "#2–3", "#4–7", "#8–15", "#16–27"])
    assert phone.get_by_role("button", name="Save bundle").bounding_box()["height"] >= 44
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    phone.go_back()
    expect(phone.locator("#parity-verdict")).to_have_text("In parity")
    assert abs(card(phone, 1).bounding_box()["y"] - place) < 2

    phone.get_by_label("Exact words").check()
    search(phone, "filler")
    press(card(phone, 9), "Erase")
    press(phone, "Erase for good")
    expect(phone.locator("#add .receipt")).to_be_in_viewport()


def test_with_no_model_and_no_public_node_the_page_says_so_and_the_rest_works(page, me):
    bare = me.get("/v1/site").json() | {"model": None, "rpcUrl": None}
    page.route("**/v1/site", lambda route: route.fulfill(json=bare))
    page.goto(me.url)
    enter_key(page, me)
    expect(page.get_by_text("This site has no language model")).to_be_visible()
    expect_plain_words(page.locator("#chat"))
    follow(page, "Log")
    for key in ["Tab", *"Tea", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#list .text")).to_have_text("Tea")
    expect(page.locator("#parity-reason")).to_contain_text("Name an RPC node")
