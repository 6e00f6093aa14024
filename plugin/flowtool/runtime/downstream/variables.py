"""Fills `${VAR}`, `${VAR:-default}` and `${env:VAR}` into a server's entry."""

import re
from collections.abc import Callable, Mapping

from flowtool.errors import FlowError
from flowtool.language.servers import ServerEntry

_REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")


def fill_variables(
    server: str, entry: ServerEntry, variables: Mapping[str, str], mask: Callable[[str], None]
) -> ServerEntry:
    def value_of(reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if default is not None:
            return variables.get(name) or default
        if name not in variables:
            raise FlowError(
                "missing_variable",
                f"server '{server}' needs the variable {name}; set it in the environment or in secrets.env",
            )
        return variables[name]

    def fill(text: str | None) -> str | None:
        return text and _REFERENCE.sub(value_of, text)

    for header in entry.headers.values():
        for reference in _REFERENCE.finditer(header):
            if value := variables.get(reference["name"]):
                mask(value)
    return entry.model_copy(
        update={
            "command": fill(entry.command),
            "args": [fill(argument) for argument in entry.args],
            "env": {name: fill(value) for name, value in entry.env.items()},
            "cwd": fill(entry.cwd),
            "url": fill(entry.url),
            "headers": {name: fill(value) for name, value in entry.headers.items()},
        }
    )
