import re
from pathlib import Path

import pytest

from moorlog.wording import counted

PACKAGE = Path(__file__).parents[1] / "worker" / "moorlog"
# A value that is not a constant, and then the plural of something that Moorlog counts.
FIXED_PLURAL = re.compile(
    r"\{(?!counted\()[^{}A-Z]+\} (?:more )?"
    r"(?:memories|leaves|entries|batches|logs|users|segments|findings|key files|data keys)\b"
)


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ([0], "0 memories"),
        ([1], "1 memory"),
        ([1, "leaf"], "1 leaf"),
        ([1_200, "leaf"], "1,200 leaves"),
        ([2, "key file"], "2 key files"),
    ],
)
def test_a_count_agrees_with_its_noun(given, text):
    assert counted(*given) == text


def test_no_message_can_say_1_memories():
    sources = {str(path): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    assert not [(name, it) for name in sources for it in FIXED_PLURAL.findall(sources[name])]
