"""Finds secrets in bytes, however they have been quoted or encoded."""

from base64 import b64encode
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from flowtool.values import Json, as_text, encode

MASK = "***"
LEFT_OUT = "it failed on a value that holds a secret, so the details are left out"
_SHORTEST_ENCODED = 6
_SHORTEST_LINE = 16
_LETTERS_PER_PATTERN = 4000
"""With a few times more, RE2 falls back on a search that is a thousand times slower, and then refuses the pattern."""
_BASE64_CLASSES = {"+": r"(?:[+-]|%2[bB])", "/": r"(?:\\*/|_|%2[fF])"}
_QUOTED = {
    " ": [r"\+", "%2[bB]"],
    "'": [r"""'(?:\\+'|\\*"'\\*")?'""", "&#(?:39|x27);"],
    '"': [r'"\\*"', "&quot;"],
    "&": ["&amp;"],
    "<": ["&lt;"],
    ">": ["&gt;"],
}
_LINE_BREAK = r"(?:\r?\n|\\n)?"


class Masker:
    def __init__(self, secrets: Collection[str]) -> None:
        lines = (line.strip() for secret in secrets if "\n" in secret for line in secret.splitlines())
        whole = (secret.strip() for secret in secrets)
        self.secrets = sorted({*whole, *(line for line in lines if len(line) >= _SHORTEST_LINE)} - {""})
        self._shortest = min(map(len, self.secrets), default=float("inf"))
        self.reach = 16 * max(map(len, self.secrets), default=0)
        """No match is longer, so chunks that overlap by this much hide none."""

    @cached_property
    def _patterns(self) -> list[Any]:
        import re2

        options = re2.Options()
        options.encoding, options.longest_match = re2.Options.Encoding.LATIN1, True
        options.max_mem, options.log_errors = 128 << 20, False
        groups: dict[int, list[str]] = {}
        for secret, letters in zip(self.secrets, accumulate(map(len, self.secrets)), strict=True):
            groups.setdefault(letters // _LETTERS_PER_PATTERN, []).extend(_forms(secret))
        # Sorted, as RE2 joins the common starts of neighbours.
        return [re2.compile("|".join(sorted(forms)).encode(), options) for forms in groups.values()]

    def finds(self, data: bytes) -> bool:
        return len(data) >= self._shortest and any(pattern.search(data) for pattern in self._patterns)

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """In order, with those that overlap joined."""
        spans: list[tuple[int, int]] = []
        for start, end in sorted(match.span() for pattern in self._patterns for match in pattern.finditer(data)):
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(spans[-1][1], end)
            else:
                spans.append((start, end))
        return spans

    def mask(self, data: bytes) -> bytes:
        if not self.finds(data):
            return data
        starts, ends = zip(*self.spans(data), strict=True)
        return MASK.encode().join(data[end:start] for end, start in zip((0, *ends), (*starts, len(data)), strict=True))

    def text(self, text: str) -> str:
        """Also hides what is left of a secret beside the `…` where a message was cut short."""
        text = self.mask(text.encode(errors="replace")).decode(errors="replace")
        for secret in self.secrets if "…" in text else ():
            for length in range(min(len(secret), 400) - 1, 3, -1):
                text = text.replace(secret[:length] + "…", MASK + "…").replace("…" + secret[-length:], "…" + MASK)
        return text

    def value(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.value(key): self.value(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        raw = as_text(value).encode()
        return self.mask(raw).decode(errors="replace") if self.finds(raw) else value


def _forms(secret: str) -> Iterator[str]:
    yield "".join(map(_character, secret))
    raw = secret.encode(errors="surrogateescape")
    # In base64, a secret reads in one of three ways, by how many bytes come before it.
    for before in range(3) if len(raw) >= _SHORTEST_ENCODED else ():
        letters = b64encode(bytes(before) + raw).decode()[(0, 2, 3)[before] : (before + len(raw)) * 8 // 6]
        yield _LINE_BREAK.join(_BASE64_CLASSES.get(letter, letter) for letter in letters)


def _character(character: str) -> str:
    """As it is, percent-encoded once or twice, or escaped for JSON, a shell or HTML."""
    if character.isascii() and character.isalnum():
        return character
    raw = character.encode(errors="surrogateescape")
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = [
        r"\\{0,7}" + "".join(rf"\x{byte:02x}" for byte in raw),
        "(?i:" + "".join(f"%(?:25)?{byte:02x}" for byte in raw) + ")",
        "(?i:" + "".join(rf"\\{{1,4}}u{unit}" for unit in units) + ")",
    ]
    if character in "\b\f\n\r\t":
        forms.append(r"\\{1,4}" + encode(character).decode()[2])
    forms += _QUOTED.get(character, [])
    return f"(?:{'|'.join(forms)})"
