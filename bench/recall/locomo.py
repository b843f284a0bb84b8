"""The conversations and their questions, which are the LoCoMo authors', and unrelated questions."""

import json
from pathlib import Path
from typing import NamedTuple, Self

from solders.pubkey import Pubkey

from moorlog.memory.files import Record, read_records

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"

_LINES = Path(__file__).with_name("unrelated.txt").read_text().splitlines()
_UNRELATED = [line for line in _LINES if not line.startswith("#")]
UNRELATED_TO_CALIBRATE, UNRELATED_HELD_OUT = _UNRELATED[::2], _UNRELATED[1::2]
# The first so many conversations calibrate the floor. The rest are held out.
CALIBRATING = 3


class Question(NamedTuple):
    owner: Pubkey
    query: str
    evidence: set[str]


class Corpus(NamedTuple):
    records: list[Record]
    questions: list[Question]

    @classmethod
    def read(cls, folder: Path) -> Self:
        with (folder / "conversations.jsonl").open("rb") as file:
            records = [each for each in read_records(file) if isinstance(each, Record)]
        asked = map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines())
        questions = [
            Question(Pubkey.from_string(each["owner"]), each["query"], set(each["evidence"]))
            for each in asked
        ]
        return cls(records, questions)

    @property
    def owners(self) -> list[Pubkey]:
        return list(dict.fromkeys(record.owner for record in self.records))
