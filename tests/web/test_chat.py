import re
from queue import SimpleQueue

import pytest
from playwright.sync_api import expect

from tests.support.browser import Held, expect_plain_words, follow, press, sign_in
from tests.support.llm import Raw, event, facts, replacing
from tests.support.logs import anchor

FACT = "Never ship on Fridays"
MARKUP = '<img src=x onerror="document.title=1"><script>alert(1)</script> **&amp;**'


@pytest.fixture
def pieces(llm):
    """The model's next reply is what the test puts here, up to a None."""
    queue = SimpleQueue()
    usual = llm.reply

    def reply(_):
        llm.reply = usual
        return iter(queue.get, None)

    llm.reply = reply
    yield queue
    queue.put(None)


def send(page, words):
    """Returns the reply."""
    page.get_by_label("Message").fill(words)
    page.keyboard.press("Enter")
    return page.locator(".assistant").last


def count(me):
    return me.get("/v1/me").json()["memoryCount"]


def test_a_fact_is_learned_applied_and_verified(api, page, me, llm):
    sign_in(page, me)
    llm.answers(facts(FACT))
    expect(send(page, FACT)).to_contain_text("1 memory saved")
    llm.answers(facts())
    press(page, "New conversation")
    reply = send(page, "Can we ship this Friday?")
    reply.get_by_text("1 memory applied").click()
    expect(reply.locator(".memory")).to_contain_text(re.compile(rf"{FACT}.*score 0\.\d\d.*pending"))
    anchor(api.stack)
    expect(reply.locator(".memory")).to_contain_text("anchored")
    follow(reply, "Verify")
    expect(page.locator(".verdict")).to_have_text("Verified")
    expect(page.locator(".result blockquote")).to_have_text(FACT)


def test_memory_off_holds_for_the_turn_under_way_and_after_a_reload(phone, me, llm, pieces):
    llm.answers(facts("Has a secret"))
    sign_in(phone, me)
    reply, switch = send(phone, "I have a secret"), phone.get_by_role("switch")
    pieces.put("A long reply.\n" * 60)
    expect(reply).to_contain_text("A long reply")
    assert phone.evaluate("scrollY") > 500

    phone.evaluate("scrollTo(0, 100)")
    pieces.put("Still going.\n")
    expect(reply).to_contain_text("Still going")
    assert phone.evaluate("scrollY") == 100
    expect(switch).to_be_in_viewport(ratio=1)
    switch.click()
    pieces.put(None)
    expect(reply).to_contain_text("Not remembered: Memory was off")

    phone.reload()
    expect(switch).to_have_text("Memory off")
    expect(send(phone, "I have another")).to_have_text("Noted.Not remembered: Memory was off")
    assert llm.requests == llm.chats and count(me) == 0


def test_a_new_conversation_loses_no_fact_and_a_failure_to_remember_shows(page, me, llm, pieces):
    llm.answers(facts(FACT))
    sign_in(page, me)
    pieces.put("Its last word.")
    expect(send(page, FACT)).to_have_text("Its last word.")
    press(page, "New conversation")
    expect(page.locator("#earlier")).to_contain_text("1 memory saved")

    llm.answers(Raw("", 500))
    ingest = Held(page, "**/v1/ingest")
    expect(send(page, "I like tea")).to_contain_text("Remembering…")
    press(page, "New conversation")
    ingest.route.continue_()
    expect(page.get_by_role("alert")).to_contain_text("“I like tea” may not have been remembered")
    llm.answers(facts("Likes tea"))
    press(page, "Remember it")
    expect(page.locator("#earlier")).to_contain_text("1 memory saved")
    assert count(me) == 2


def test_a_reply_can_be_stopped_and_one_that_is_not_whole_says_why(page, me, llm, pieces, damage):
    sign_in(page, me)
    pieces.put("Half")
    reply = send(page, "Hello?")
    expect(reply).to_have_text("Half")
    press(page, "Stop")
    expect(reply).to_contain_text("You stopped the reply")

    for answer, words in [
        ([event(refusal="No.").encode()], "declined"),
        (["Half", event("length").encode()], "ran out of room"),
        ([event("content_filter").encode()], "content filter"),
        (Raw("", 500), "unavailable"),
    ]:
        llm.reply = lambda _, answer=answer: answer
        press(reply, "Try again")
        expect(reply.get_by_role("alert")).to_contain_text(words)
        expect_plain_words(reply)
    page.route("**/chat", lambda it: it.fulfill(body='data: {"text": "Cu"}\n\n'), times=1)
    press(reply, "Try again")
    expect(reply).to_contain_text("CuThe reply broke off. Nothing was remembered.")
    me.remember("Hello!")
    with damage(0):
        press(reply, "Try again")
        expect(reply.locator(".alert.damage")).to_contain_text("is damaged in the database")
    assert llm.requests == llm.chats

    press(reply, "Edit")
    expect(page.get_by_label("Message")).to_have_value("Hello?")
    llm.reply = lambda _: [MARKUP]
    first = Held(page, "**/v1/chat")
    send(page, MARKUP)
    send(page, "And a second, meanwhile")
    first.route.continue_()
    expect(page.locator("#turns .text")).to_have_text([MARKUP] * 2 + [re.compile("second"), MARKUP])
    assert page.locator("main img, main script").count() == 0


def test_a_chip_shows_what_a_fact_replaced_and_puts_it_back(page, me, llm):
    me.remember("Lives in Lisbon")
    llm.distil = replacing({"Visited Berlin": ["Lives in Lisbon"]})
    sign_in(page, me)
    chip = send(page, "I visited Berlin").locator(".chip.saved")
    chip.get_by_text("1 memory saved, replacing 1").click()
    expect(chip.locator(".relation")).to_contain_text("Replaces #0 Lives in Lisbon")
    press(chip, "Put back")
    expect(chip).to_contain_text("#0 is back as #2")
    assert me.recall("") == ["Lives in Lisbon", "Visited Berlin"]

    me.post("/v1/erase", all=True)
    page.reload()
    chip.locator("summary").click()
    expect(chip.locator(".text")).to_have_text("Erased")
    assert "Lisbon" not in page.evaluate("JSON.stringify(sessionStorage)")
