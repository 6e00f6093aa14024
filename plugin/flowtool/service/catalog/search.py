"""Ranks entries by a few words, with SQLite's full-text search."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

from flowtool.service.catalog.entry import Entry
from flowtool.service.catalog.wording import FILLERS, near_words

_CREATE = "CREATE VIRTUAL TABLE entries USING fts5(name, description, words, tokenize='porter unicode61', content='')"
_INSERT = "INSERT INTO entries (rowid, name, description, words) VALUES (?, ?, ?, ?)"
_SCORES = "SELECT rowid, -bm25(entries, 6, 2, 1) FROM entries WHERE entries MATCH ?"

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W_]+")
_MOST_WORDS = 16
_MOST_TEXT = 4000
_NAME_WEIGHT = 1.5
_NEAR_WEIGHT = 0.7
_PREFIX_WEIGHT = 0.5
_SHORTEST_PREFIX = 4
_WORTH_SHOWING = 0.2
"""As a share of the best score."""
_KIND_WEIGHTS = {"function": 0.75}
"""Their texts are so short that one common word would outrank a fuller match."""


def ranked(entries: Sequence[Entry], query: str) -> list[Entry]:
    words = _WORD.findall(_HUMP.sub(" ", query[:_MOST_TEXT]).lower())
    wanted = list(dict.fromkeys([word for word in words if word not in FILLERS] or words))[:_MOST_WORDS]
    hits = defaultdict(list)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(_CREATE)
        index.executemany(_INSERT, [(row, *_columns(each)) for row, each in enumerate(entries)])
        for word in wanted:
            for row, score in _scores(index, word).items():
                hits[row].append(score * (_NAME_WEIGHT if entries[row].name == word else 1))
    # Times the number of words found, so that matching more of them beats matching one well.
    scores = {row: sum(each) * len(each) * _KIND_WEIGHTS.get(entries[row].kind, 1) for row, each in hits.items()}
    least = max(scores.values(), default=0) * _WORTH_SHOWING
    exact = [row for row, each in enumerate(entries) if _letters(each.name) == "".join(words) != ""]
    best = sorted((row for row in scores if scores[row] >= least), key=lambda row: (-scores[row], row))
    return [entries[row] for row in dict.fromkeys([*exact, *best])]


def _scores(index: sqlite3.Connection, word: str) -> dict[int, float]:
    best: dict[int, float] = {}
    for match, weight in _matches(word):
        for row, score in index.execute(_SCORES, [match]):
            best[row] = max(best.get(row, 0), score * weight)
    return best


def _matches(word: str) -> Iterator[tuple[str, float]]:
    yield f'"{word}"', 1
    if len(word) >= _SHORTEST_PREFIX:
        yield f'"{word}"*', _PREFIX_WEIGHT
    for near in near_words(word):
        yield f'"{near}"', _NEAR_WEIGHT


def _columns(entry: Entry) -> list[str]:
    texts = (entry.name, entry.description, f"{entry.kind} {entry.words}")
    return [_with_parts(text[:_MOST_TEXT]) for text in texts]


def _with_parts(text: str) -> str:
    """`GitHub` is found by `github` and by `hub`."""
    humped = (word for word in _WORD.findall(text) if not word.islower() and _HUMP.search(word))
    return " ".join([text.encode(errors="replace").decode(), *(_HUMP.sub(" ", word) for word in humped)])


def _letters(name: str) -> str:
    return "".join(_WORD.findall(name.lower()))
