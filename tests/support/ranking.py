from moorlog.crypto.hashes import user_id_of
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.memory.selecting import Selection
from moorlog.memory.writing import remember
from moorlog.proof.leaf import draft
from tests.support.logs import new_owner, vault_of

DEPLOYS = "The user always deploys on Fridays."
CAT = "The user's cat is called Miso."
FACTS = [
    CAT,
    "The user is allergic to peanuts.",
    DEPLOYS,
    "I live in Lisbon.",
    "Prefers dark mode.",
]


def filler(count):
    return [f"Parcel {number} has arrived." for number in range(count)]


class Log:
    """A new owner's log, and a ranker to ask about it."""

    def __init__(self, stack, ranker):
        self.vault, self.ranker, self.owner = vault_of(stack), ranker, new_owner()
        self.user_id = user_id_of(self.owner)

    def remember(self, content, **metadata):
        return remember(self.vault, self.owner, content, metadata)

    def fill(self, contents):
        import_records(self.vault, [Record(self.owner, draft(each)) for each in contents])

    def page(self, query, limit=10, by=None, **metadata):
        return (by or self.ranker).recall(self.owner, query, limit, Selection(metadata=metadata))

    def recall(self, query, limit=10, by=None, **metadata):
        return [hit.content for hit in self.page(query, limit, by, **metadata).hits]
