"""Fills variables into a server's entry."""

from collections.abc import Callable, Mapping

from flowtool.language.settings.servers import ServerEntry
from flowtool.runtime.variables import REFERENCE, fill_text


def fill_variables(
    server: str, entry: ServerEntry, variables: Mapping[str, str], mask: Callable[[str], None]
) -> ServerEntry:
    def fill(text: str | None) -> str | None:
        return text and fill_text(text, variables, f"server '{server}'")

    for header in entry.headers.values():
        for reference in REFERENCE.finditer(header):
            if value := variables.get(reference["name"]):
                mask(value)
    if oauth := entry.oauth:
        oauth = oauth.model_copy(update={key: fill(value) for key, value in oauth if isinstance(value, str)})
        mask(oauth.client_secret or "")
    return entry.model_copy(
        update={
            "oauth": oauth,
            "command": fill(entry.command),
            "args": [fill(argument) for argument in entry.args],
            "env": {name: fill(value) for name, value in entry.env.items()},
            "cwd": fill(entry.cwd),
            "url": fill(entry.url),
            "headers": {name: fill(value) for name, value in entry.headers.items()},
        }
    )
