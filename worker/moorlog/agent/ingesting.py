"""Learning from one turn of a conversation: all of its new facts are stored, or none."""

import os
from asyncio import to_thread
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.agent.distilling import MAX_FACTS, Distilled, distil
from moorlog.agent.llm import Llm
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import InputError
from moorlog.memory import grants, reading, writing
from moorlog.memory.vault import Vault
from moorlog.memory.writing import KeyReusedError
from moorlog.proof.leaf import SALT_SIZE, Metadata, draft
from moorlog.proof.tree import Span
from moorlog.protocol import prompts
from moorlog.protocol.views import Fact, Hit
from moorlog.recall.substring import fold
from moorlog.store import memories, users
from moorlog.store.access import Grant

MAX_TURN_CHARACTERS = 32_000
MAX_SHOWN = 8
MAX_SHOWN_CHARACTERS = 4_000
# How many hits are checked for a fact that is already known. An exact copy ranks high.
_DUPLICATE_CANDIDATES = 20
# How many of the memories written while the model thought are checked for the same fact.
_RACING_WRITES = 32
_RANDOM_BYTES = 12


@dataclass(frozen=True)
class Log:
    """One owner's log. `recall` takes a query and a limit."""

    vault: Vault
    owner: Pubkey
    recall: Callable[[str, int], list[Hit]]
    grant: Grant | None = None

    def recall_for_model(self, query: str) -> list[Hit]:
        """A memory is shown whole or not at all, since a part of one can say the opposite."""
        hits = self.recall(query, MAX_SHOWN)
        return [hit for hit in hits if len(hit.content) <= MAX_SHOWN_CHARACTERS]


def words_of(messages: Sequence[prompts.Message]) -> list[str]:
    words = prompts.users_words(messages)
    if sum(len(each) + 1 for each in words) > MAX_TURN_CHARACTERS + 1:
        raise InputError(f"the user's words are over {MAX_TURN_CHARACTERS:,} characters")
    return words


async def ingest(
    log: Log, llm: Llm, words: list[str], idempotency_key: str | None = None
) -> list[Fact]:
    """Repeating a call that stored facts, with its `idempotency_key`, returns those facts."""
    turn = _Turn(log, words, idempotency_key)
    if (first := await to_thread(turn.stored)) or not words:
        return first
    length = await to_thread(reading.count, log.vault, log.owner) or 0
    known = await to_thread(log.recall_for_model, "\n".join(words))
    if not (facts := await distil(llm, words, known)):
        return []
    return await to_thread(turn.store, facts, length)


class _Turn:
    """The writes of one call.

    A salt ends in a check of its random start and the call's words. So a stored fact shows which
    words it came from, and nothing does once it is erased.
    """

    def __init__(self, log: Log, words: list[str], idempotency_key: str | None) -> None:
        self._vault, self._owner, self._recall = log.vault, log.owner, log.recall
        self._user_id, self._grant = user_id_of(log.owner), log.grant
        key = os.urandom(32) if idempotency_key is None else idempotency_key.encode()
        self._said = prompts.json_line(words).encode()
        self._keys = [
            log.vault.secret.digest("ingest key", bytes(log.owner) + bytes([place]) + key)
            for place in range(MAX_FACTS)
        ]

    def _salt(self, start: bytes) -> bytes:
        return (start + self._vault.secret.digest("ingest check", start + self._said))[:SALT_SIZE]

    def stored(self) -> list[Fact]:
        found = reading.find_by_requests(self._vault, self._owner, self._keys)
        views = list(map(reading.whole, found))
        if any(self._salt(bytes.fromhex(it.salt)[:_RANDOM_BYTES]).hex() != it.salt for it in views):
            raise KeyReusedError
        return [
            Fact(view.id, view.leaf_hash, view.leaf_index, view.salt, view.metadata, view.content)
            for view in views
        ]

    @writing.with_fresh_key
    def store(self, facts: list[Distilled], length_before: int) -> list[Fact]:
        known = {
            _gist(hit.content)
            for fact in facts
            for hit in self._recall(_gist(fact.content), _DUPLICATE_CANDIDATES)
            if len(hit.content) <= MAX_SHOWN_CHARACTERS
        }
        new = _unknown(facts, known)
        drafts = [draft(fact.content, _labels(fact)) for fact in new.values()]
        salts = [self._salt(os.urandom(_RANDOM_BYTES)) for _ in drafts]
        salted = list(zip(drafts, salts, self._keys, strict=False))
        grants.admit(self._vault.engine, self._grant)
        (encrypted,) = writing.encrypt_many(self._vault, {self._owner: salted}).values()
        with grants.explaining_refusals(), self._vault.engine.begin() as db:
            length = users.lock(db, [self._user_id])[self._user_id]
            if memories.by_requests(db, self._user_id, self._keys):
                raced = set(new)  # a repeat of this call has stored its own facts meanwhile
            else:
                raced = self._gists_in(
                    db, Span(max(length_before, length - _RACING_WRITES), length)
                )
            kept = [it for gist, it in zip(new, encrypted, strict=True) if gist not in raced]
            writing.append_many(db, {self._user_id: kept}, self._grant)
        return self.stored()

    def _gists_in(self, db: Connection, span: Span) -> set[str]:
        keyring = self._vault.keyring(db, self._owner)
        rows = memories.read(db, {self._user_id: span})[self._user_id]
        return {_gist(it.memory.open(keyring).draft.content) for it in rows if not it.is_erased}


def _gist(text: str) -> str:
    """Equal only for the same words. By embedding, facts that differ in a name look the same."""
    return " ".join(fold(text).split()).rstrip(".!。 ")


def _unknown(facts: list[Distilled], known: set[str]) -> dict[str, Distilled]:
    new: dict[str, Distilled] = {}
    for fact in facts:
        if (gist := _gist(fact.content)) not in known:
            new.setdefault(gist, fact)
    return new


def _labels(fact: Distilled) -> Metadata:
    labels: Metadata = {"source": "ingest"}
    return labels | ({"supersedes": fact.supersedes} if fact.supersedes else {})
