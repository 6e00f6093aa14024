"""Fills `${VAR}`, `${VAR:-default}` and `${env:VAR}` into a config's text."""

import re
from collections.abc import Mapping

from flowtool.errors import FlowError

REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")


def fill_text(text: str, variables: Mapping[str, str], owner: str) -> str:
    def value_of(reference: re.Match[str]) -> str:
        name, default = reference["name"], reference["default"]
        if default is not None:
            return variables.get(name) or default
        if name not in variables:
            problem = f"{owner} needs the variable {name}; set it in the environment or in secrets.env"
            raise FlowError("missing_variable", problem)
        return variables[name]

    return REFERENCE.sub(value_of, text)
