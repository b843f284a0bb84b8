"""The terms of a text: what word matching compares. Each is kept as its CRC-32."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from zlib import crc32

import numpy as np
import regex
from bm25s import stopwords
from numpy.typing import NDArray
from Stemmer import Stemmer

from moorlog.recall.substring import pieces_of

Terms = NDArray[np.uint32]

_ENGLISH = frozenset(stopwords.STOPWORDS_EN_PLUS)
_LANGUAGES = (
    "DANISH DUTCH FRENCH GERMAN ITALIAN NORWEGIAN PORTUGUESE RUSSIAN SPANISH SWEDISH TURKISH"
)
_STOP_WORDS = [
    _ENGLISH,
    *(frozenset(getattr(stopwords, f"STOPWORDS_{each}")) for each in _LANGUAGES.split()),
]
# A whole log is about its user, so a question that says so has said nothing.
_THE_USER = "user benutzer nutzer usuario usuário utente utilisateur пользователь 用户 사용자"
# A word's script says which stemmer suits it, which a sentence is too short to say of its language.
_SCRIPT = regex.compile(
    r"(?P<russian>\p{Cyrillic})|(?P<greek>\p{Greek})|(?P<arabic>\p{Arabic})"
    r"|(?P<hindi>\p{Devanagari})|(?P<tamil>\p{Tamil})|(?P<armenian>\p{Armenian})|(?P<english>)"
)
# Scripts that put no space between words, or none before their particles.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(rf"({_UNSPACED}+)|({_LETTER}+)", regex.V1)
_HAN = regex.compile(r"\p{Han}")
# A date, a time, an address or a version, whose numbers mean something only in their order.
_NUMBERS = regex.compile(r"(?<!\d)\d++(?:[^\s\d]\d++){1,7}")
_DIGITS = regex.compile(r"\d+")
_INSIDE_A_WORD = regex.compile(rf"(?<={_LETTER})(?={_LETTER})", regex.V1)
# A phrase that is inside this many words of one text is a syllable, and left to word matching.
_PHRASE_TRIES = 32


def terms_of(folded: str, stop_words: frozenset[str] = _ENGLISH) -> list[int]:
    """Stems of words, runs of numbers, and pairs of characters where spaces mark no words."""
    # A stemmer must not be shared between threads, and is cheap to make without its cache.
    english = Stemmer("english", 0)
    terms: list[str] = []
    # With `concurrent`, a search would release the GIL at each match and wait to get it back.
    for run, word in _WORD.findall(folded, concurrent=False):
        if run:
            terms += _characters(run)
        elif word not in stop_words:
            terms.append((english if word.isascii() else _stemmer_for(word)).stemWord(word))
    for run in _NUMBERS.findall(folded, concurrent=False):
        # Each beginning of it too, so that 2026-03 finds 2026-03-04.
        terms += list(accumulate(_DIGITS.findall(run), "{} {}".format))[1:]
    return [crc32(term.encode()) for term in terms]


def terms_asked(folded: str) -> Terms:
    """A question's distinct terms, without the stop words of the language that it seems to be in.

    Memories keep theirs, since one language's stop word is another's noun: "die", "war", "son".
    """
    terms: set[int] = set()
    for piece in pieces_of(folded):
        words = [word for _, word in _WORD.findall(piece, concurrent=False)]
        likeliest = max(_STOP_WORDS, key=lambda each: sum(map(each.__contains__, words)))
        # One word is no evidence of a language.
        is_foreign = len(likeliest.intersection(words)) > 1
        terms.update(terms_of(piece, _ENGLISH | likeliest if is_foreign else _ENGLISH))
    return np.array(sorted(terms - _terms_of_the_user()), np.uint32)


def holds_phrase(text: str, phrase: str) -> bool:
    """As whole words: "history" does not hold "hi"."""
    start = -1
    for _ in range(_PHRASE_TRIES):
        if (start := text.find(phrase, start + 1)) < 0:
            break
        if not any(_INSIDE_A_WORD.match(text, edge) for edge in (start, start + len(phrase))):
            return True
    return False


@cache
def _terms_of_the_user() -> set[int]:
    return set(terms_of(_THE_USER))


def _stemmer_for(word: str) -> Stemmer:
    script = _SCRIPT.match(word)
    assert script
    return Stemmer(script.lastgroup, 0)


def _characters(run: str) -> Iterator[str]:
    """Each pair, and each Chinese character alone, since many are words."""
    yield from (run[start : start + 2] for start in range(len(run) - 1))
    yield from _HAN.findall(run, concurrent=False) if len(run) > 1 else run
