"""Powers, such as `http:api.github.com`, and the patterns that grant or deny them."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address

from flowtool.language.text.issues import choices

KINDS = ("script", "tool", "http", "read", "write", "secret", "model", "save", "schedule", "step")
SCRATCH = "$RUN_DIR"
"""As the target of `read` or `write`: the run's own scratch folder."""


def checked_pattern(pattern: str) -> str:
    kind, _, target = (part.strip() for part in pattern.partition(":"))
    if kind not in KINDS:
        raise ValueError(f"starts with `{kind}`, which is no kind of power. {choices(kind, KINDS)}")
    if kind == "http" and not re.fullmatch(r"[\w.*-]*|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", target):
        raise ValueError("must name a host alone, with no scheme, port or path, as in http:api.github.com")
    if kind in ("read", "write"):
        target = target.removeprefix("./") + ("**" if target.endswith("/") else "")
    return f"{kind}:{target}" if target else kind


def grants(pattern: str, power: str) -> bool:
    """A wildcard never grants a private address: that takes its own name."""
    if power.startswith("http:") and "*" in (pattern.partition(":")[2] or "*") and _is_private_host(power[5:]):
        return False
    return _matches(pattern, power)


def denies(pattern: str, power: str) -> bool:
    """More readily than `grants`: in any letter case, a program wherever it lies, and all under a folder."""
    kind, _, target = power.lower().partition(":")
    spellings = {target, target.rstrip("."), target.rpartition("/")[2] if kind == "script" else target}
    patterns = {pattern, f"{pattern}/**"} if kind in ("read", "write") else {pattern}
    return any(_matches(each.lower(), f"{kind}:{spelling}") for each in patterns for spelling in spellings)


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_global and not parsed.is_multicast


def _is_private_host(host: str) -> bool:
    with suppress(ValueError):
        return not is_public(host)
    return f".{host.rstrip('.')}".endswith(".localhost")


def _matches(pattern: str, power: str) -> bool:
    kind, _, wanted = pattern.partition(":")
    power_kind, _, target = power.partition(":")
    if kind != power_kind:
        return False
    if kind == "secret" and "@" not in wanted:
        wanted = f"{wanted or '*'}@*"
    if kind in ("read", "write") and wanted not in ("", "*"):
        if target == "*" or target == SCRATCH or target.startswith("/") != wanted.startswith("/"):
            return wanted == target or (wanted == "**" and not target.startswith("/"))
        return _glob_matches(wanted, target)
    return wanted in ("", "*") or _wildcard(wanted, kind == "http").fullmatch(target) is not None


@lru_cache(1024)
def _wildcard(pattern: str, any_case: bool) -> re.Pattern[str]:
    *leading, last = map(re.escape, pattern.split("*"))
    middle = "".join(f"(?>.*?{part})" for part in leading[1:])  # atomic, so that many stars can't backtrack
    return re.compile(f"{leading[0]}{middle}.*{last}" if leading else last, re.DOTALL | (re.I if any_case else 0))


def _glob_matches(pattern: str, path: str) -> bool:
    """`*` stays within a name, and `**` is any number of names, none included."""
    names, reached = path.split("/"), {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            fits = _wildcard(part, False).fullmatch
            reached = {index + 1 for index in reached if index < len(names) and fits(names[index])}
    return len(names) in reached
