"""Learning from one turn of a conversation: all of its new facts are stored, or none."""

import os
from asyncio import to_thread
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple, Self

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.agent.distilling import MAX_FACTS, Distilled, distil
from moorlog.agent.llm import Llm
from moorlog.agent.merging import LABELS, Known, NewFact, by_gist, gist, merge
from moorlog.crypto.envelope import DataKey, Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import InputError
from moorlog.memory import grants, reading, writing
from moorlog.memory.vault import Vault
from moorlog.memory.writing import KeyReusedError
from moorlog.proof.leaf import SALT_SIZE
from moorlog.proof.strict_json import parse_stored
from moorlog.proof.tree import Span
from moorlog.protocol import prompts
from moorlog.protocol.fields import NewMemory, parse_local_time, place_of
from moorlog.protocol.views import Fact, Hit
from moorlog.recall.search import Search
from moorlog.store import erasing, memories, places, users
from moorlog.store.access import Grant

MAX_TURN_CHARACTERS = 32_000
# The memories that the model may replace. Their size is bounded so that a small context holds them.
MAX_SHOWN = 50
MAX_SHOWN_CHARACTERS = 8_000
# How many texts are checked for a fact that is already known. An exact copy ranks high.
_DUPLICATE_CANDIDATES = 20
# How many of the memories written since that check are looked at too.
_RACING_WRITES = 32
_RANDOM_BYTES = 12


class Log(NamedTuple):
    vault: Vault
    owner: Pubkey
    search: Search
    grant: Grant | None = None

    def nearest(self, query: str, limit: int) -> list[Hit]:
        """With no floor: "I moved to Berlin" has little in common with "Lives in Lisbon".

        No long memory is among them. A part of it may be out of date, but that can't hide the rest.
        """
        hits = self.search.candidates(self.owner, query, limit)
        return [hit for hit in hits if len(hit.content) <= prompts.MAX_WHOLE_CHARACTERS]


class Said(NamedTuple):
    """What the user said in one turn, and when, in their own zone if the caller gave that."""

    words: list[str]
    now: datetime
    is_time_given: bool

    @classmethod
    def of(cls, messages: Sequence[prompts.Message], occurred_at: str | None) -> Self:
        words = prompts.users_words(messages)
        if sum(len(each) + 1 for each in words) > MAX_TURN_CHARACTERS + 1:
            raise InputError(f"the user's words are over {MAX_TURN_CHARACTERS:,} characters")
        if occurred_at is None:
            return cls(words, datetime.now(UTC), is_time_given=False)
        return cls(words, parse_local_time("occurredAt", occurred_at), is_time_given=True)

    @property
    def query(self) -> str:
        return "\n".join(self.words)


async def ingest(log: Log, llm: Llm, said: Said, idempotency_key: str | None = None) -> list[Fact]:
    """Repeating a call that stored facts, with its `idempotency_key`, returns those facts."""
    turn = _Turn(log, said, idempotency_key)
    if (first := await to_thread(turn.stored)) or not said.words:
        return first
    # More are asked for than are shown, since some may be too long.
    nearest = await to_thread(log.nearest, said.query, MAX_SHOWN + 10)
    shown = await to_thread(_to_show, nearest)
    if not (facts := await distil(llm, said.words, shown, said.now)):
        return []
    return await to_thread(turn.store, facts, nearest)


def _to_show(nearest: list[Hit]) -> list[Hit]:
    shown: list[Hit] = []
    room = MAX_SHOWN_CHARACTERS
    for hit, *_ in by_gist(nearest).values():
        if len(shown) < MAX_SHOWN and len(hit.content) <= room:
            shown.append(hit)
            room -= len(hit.content)
    return shown


class _Turn:
    """The writes of one call.

    A salt ends in a check of its random start, the call's key and its words, by which a repeat is
    recognised. The key is not stored, so a fact that outlives an erased one of the same call can't
    confirm a guess at those words.
    """

    def __init__(self, log: Log, said: Said, idempotency_key: str | None) -> None:
        self._log, self._vault, self._owner = log, log.vault, log.owner
        self._user_id = user_id_of(log.owner)
        self._occurred_at = said.now if said.is_time_given else None
        key = os.urandom(32) if idempotency_key is None else idempotency_key.encode()
        self._call = sha256(key).digest() + prompts.json_line(said.words).encode()
        self._keys = [
            log.vault.secret.digest("ingest key", bytes(log.owner) + bytes([place]) + key)
            for place in range(MAX_FACTS)
        ]

    def stored(self) -> list[Fact]:
        """Raises if one of them has been erased, as the repeat of any other write does."""
        found = reading.find_by_requests(self._vault, self._owner, self._keys)
        views = list(map(reading.whole, found))
        if any(self._salt(bytes.fromhex(it.salt)[:_RANDOM_BYTES]).hex() != it.salt for it in views):
            raise KeyReusedError
        return list(map(Fact.of, views))

    @writing.with_fresh_key
    def store(self, facts: list[Distilled], nearest: list[Hit]) -> list[Fact]:
        """The log may have changed while the model thought, so this decides under its lock."""
        vault, owner, user_id = self._vault, self._owner, self._user_id
        searched = reading.count(vault, owner) or 0
        known: list[Known] = [*nearest]
        for fact in facts:
            known += self._log.nearest(gist(fact.content), _DUPLICATE_CANDIDATES)
        named = {gist(fact.content) for fact in facts}
        named |= {gist(old.content) for fact in facts for old in fact.replaces}
        known = [it for it in known if gist(it.content) in named]

        grants.admit(vault.engine, self._log.grant)
        key = vault.unwrap(owner, vault.writing_keys([owner])[owner])
        with grants.explaining_refusals(), vault.engine.begin() as db:
            length = users.lock(db, [user_id])[user_id]
            # A repeat of this call may have stored its own facts meanwhile.
            if not memories.by_requests(db, user_id, self._keys):
                known += self._written_in(db, Span(max(searched, length - _RACING_WRITES), length))
                new = zip(self._merge(db, facts, known), self._keys, strict=False)
                encrypted = [self._encrypt(fact, key, request_key) for fact, request_key in new]
                writing.append_many(db, {user_id: encrypted}, self._log.grant)
        return self.stored()

    def _written_in(self, db: Connection, span: Span) -> Iterator[Fact]:
        keyring = self._vault.keyring(db, self._owner)
        for row in memories.read(db, {self._user_id: span})[self._user_id]:
            if not (row.is_erased or row.memory.is_record):
                (content, stored), salt = row.memory.open(keyring)
                leaf, metadata = row.memory.leaf_hash.hex(), parse_stored(stored.decode())
                if len(content) <= prompts.MAX_WHOLE_CHARACTERS and not place_of(metadata).space:
                    yield Fact(leaf, leaf, row.leaf_index, salt.hex(), metadata, content)

    def _merge(self, db: Connection, facts: list[Distilled], known: list[Known]) -> list[NewFact]:
        """If a memory was erased since the model saw it, the model's echo doesn't bring it back."""
        held = erasing.find(db, self._user_id, {it.id for it in known})
        gone = {it.id for it in known if it.id not in held or held[it.id].erased_by}
        erased = {gist(it.content) for it in known if it.id in gone}
        placed = [(it.leaf_index, it.id, self._key_digest(it)) for it in known]
        gone.update(places.superseders(db, self._user_id, placed, None) if placed else ())
        live = [it for it in known if it.id not in gone]
        return merge([fact for fact in facts if gist(fact.content) not in erased], live)

    def _key_digest(self, memory: Known) -> bytes:
        place = place_of(memory.metadata)
        return self._vault.labeller.digest(self._user_id, place) if place.key else b""

    def _encrypt(self, fact: NewFact, key: DataKey, request_key: bytes) -> Envelope:
        metadata = LABELS | ({"supersedes": fact.supersedes} if fact.supersedes else {})
        draft, _ = NewMemory(fact.content, metadata, occurred_at=self._occurred_at).checked()
        labels = self._vault.labeller.labels(self._user_id, draft.metadata)
        salt = self._salt(os.urandom(_RANDOM_BYTES))
        return Envelope.encrypt(draft, salt, key, labels, request_key)

    def _salt(self, start: bytes) -> bytes:
        return (start + self._vault.secret.digest("ingest check", start + self._call))[:SALT_SIZE]
