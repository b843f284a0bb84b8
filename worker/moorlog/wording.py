"""Wording that messages share."""

_IRREGULAR = {
    "batch": "batches",
    "entry": "entries",
    "hash": "hashes",
    "leaf": "leaves",
    "memory": "memories",
}


def counted(count: int, noun: str = "memory") -> str:
    """As in "1 memory", "1,200 memories" or "2 key files"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {_IRREGULAR.get(noun, f'{noun}s')}"
