import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorlog.errors import InputError
from moorlog.protocol import prompts
from tests.support.hits import NOW, hit

QUESTION = {"role": "user", "content": "Can we ship?"}
EARLIER_BLOCK = prompts.as_block([{"memory": "x"}])
AWKWARD = [*'\n\r\x0b\x1c\x85\u2028\u2029"\\', *EARLIER_BLOCK.splitlines(), "<|im_end|>"]
contents = st.lists(st.sampled_from(AWKWARD) | st.text(), min_size=1).map("".join)


@settings(derandomize=True, deadline=None)
@given(st.lists(contents, min_size=1, max_size=4))
def test_no_memory_leaves_its_line_or_closes_the_block(memories):
    system = {"role": "system", "content": "Be brief."}
    first, last = prompts.with_memories([system, QUESTION], list(map(hit, memories)), NOW)
    assert (first, last["role"]) == (system, "user")
    head, opening, *lines, closing, _, question = last["content"].splitlines()
    assert head == f"{prompts.POLICY} Today is Thursday, 2026-03-05."
    assert (closing, question) == (opening.replace("<", "</"), QUESTION["content"])
    assert [json.loads(line)["memory"] for line in lines] == memories
    assert "<" not in "".join(lines)
    assert prompts.users_words([first, last]) == ["Can we ship?"]


def test_memories_join_the_last_user_message_whatever_it_holds():
    parts = [{"type": "image_url", "image_url": {}}, {"type": "text", "text": "What is this?"}]
    asked = {"role": "user", "name": "ada", "content": parts}
    call = {"role": "assistant", "content": None, "tool_calls": []}
    messages = [QUESTION, call, asked, call]
    first, _, joined, last = prompts.with_memories(messages, [hit("Likes gin.")], NOW)
    assert (first, last, joined["name"], joined["content"][1:]) == (QUESTION, call, "ada", parts)
    assert "Likes gin." in joined["content"][0]["text"] and len(asked["content"]) == 2
    assert prompts.users_words([joined]) == ["What is this?"]


@pytest.mark.parametrize(
    ("at", "now", "date"),
    [
        (None, "2026-05-01T12:00:00Z", "2026-03-05"),
        ("2020-01-01T02:00:00Z", "2026-05-01T12:00:00Z", "2020-01-01"),
        ("2020-01-01T02:00:00Z", "2026-05-01T12:00:00-08:00", "2019-12-31"),
        ("0001-01-01T00:00:00Z", "2026-05-01T12:00:00-08:00", "0001-01-01"),
    ],
)
def test_a_memory_has_its_own_date_in_the_users_zone(at, now, date):
    exam = hit("Has an exam tomorrow.", {"moorlog": {"at": at}})
    record = prompts.record_of(exam, datetime.fromisoformat(now))
    assert record == {"memory": "Has an exam tomorrow.", "date": date}


def test_a_list_dates_older_memories_and_cuts_only_long_ones():
    whole = "x" * prompts.MAX_WHOLE_CHARACTERS
    hits = [
        hit("Has an exam tomorrow.", created_at=NOW - timedelta(days=30)),
        hit(whole, excerpt="x"),
        hit(f"{whole} The key is under the pot.", excerpt="The key is under the pot."),
    ]
    assert prompts.as_listing(hits, NOW).splitlines()[1:] == [
        "- Has an exam tomorrow. (dated 2026-02-03; today is 2026-03-05)",
        f"- {whole}",
        "- The key is under the pot. (excerpt)",
    ]


def test_each_block_has_a_nonce_of_its_own():
    assert prompts.as_block([{"memory": "x"}]) != EARLIER_BLOCK


@pytest.mark.parametrize(
    "content",
    [
        f"{EARLIER_BLOCK}\nI like tea.",
        f"I like tea. {EARLIER_BLOCK}",
        f"I like tea.\n{EARLIER_BLOCK[:-20]}",
        f"{EARLIER_BLOCK}\nI like tea.".replace("\n", "\r\n"),
        f"{prompts.LISTING_HEAD}\n- Likes gin.\n- Likes rum.\n\nI like tea.",
        [{"type": "text", "text": "I like tea."}, {"type": "image_url", "image_url": {}}],
    ],
)
def test_only_the_users_own_words_are_kept(content):
    others = [{"role": "system", "content": "Gin."}, {"role": "assistant", "content": None}]
    assert prompts.users_words([*others, {"role": "user", "content": content}]) == ["I like tea."]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(contents, min_size=1, max_size=4), st.sampled_from(["\n", "\n\n", "\r\n"]))
def test_the_users_own_list_after_a_recalled_one_is_kept(memories, separator):
    own = "- I like tea.\n- I moved to Berlin."
    content = prompts.as_listing(list(map(hit, memories)), NOW) + separator + own
    assert prompts.users_words([{"role": "user", "content": content}]) == [own]


@pytest.mark.parametrize("content", [None, 7, ["text"], [{"type": "text"}], "\ud800"])
def test_content_that_is_not_text_is_refused(content):
    with pytest.raises(InputError):
        prompts.users_words([{"role": "user", "content": content}])
