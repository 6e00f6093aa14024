"""The secrets that this process knows: their values, and what to mask."""

from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path

from flowtool.errors import FlowError
from flowtool.runtime.places import stamp
from flowtool.runtime.secrecy.masking import Masker
from flowtool.step.powers import CREDENTIAL_ENDINGS

_LONG = 8
"""A shorter value could be anything, so it is masked only in the runs that use it as a secret."""


class Secrets(Mapping[str, str]):
    """What `secrets.NAME` reads: the environment, else `secrets.env`. It lists no names, so nothing reads them all."""

    def __init__(self, environ: Mapping[str, str], file: Path) -> None:
        self._environ = environ
        self._file = file
        self._stamp: tuple[int, ...] = ()
        self._from_file: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._maskers: dict[frozenset[str], Masker] = {}
        self.hide_telling(environ)

    def refresh(self) -> None:
        if (now := stamp(self._file)) == self._stamp:
            return
        from dotenv import dotenv_values

        from flowtool.language.text.source import read_text

        text = read_text(self._file, str(self._file), 2**20) if now else ""
        values = dotenv_values(stream=StringIO(text, newline=None), interpolate=False)
        self._from_file, self._stamp = {name: value for name, value in values.items() if value}, now
        for value in self._from_file.values():
            self.hide(value)

    def hide(self, value: str) -> None:
        if len(value) >= _LONG and value not in self._hidden:
            self._hidden = self._hidden | {value}  # replaced whole, as a thread may be reading it
            self._maskers = {}

    def hide_telling(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if name.upper().endswith(CREDENTIAL_ENDINGS):
                self.hide(value)

    def masker(self, also: frozenset[str] = frozenset()) -> Masker:
        maskers = self._maskers
        if also not in maskers:
            maskers[also] = Masker(self._hidden | also)
        return maskers[also]

    def redact(self, text: str) -> str:
        return self.masker().text(text)

    def variables(self) -> dict[str, str]:
        return {**self._from_file, **self._environ}

    def __getitem__(self, name: str) -> str:
        if value := self._environ.get(name) or self._from_file.get(name):
            return value
        raise FlowError("missing_secret", f"the secret {name} is not set: export it, or add it to {self._file}")

    def __contains__(self, name: object) -> bool:
        return bool(self._environ.get(str(name))) or name in self._from_file

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0
