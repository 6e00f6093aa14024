"""Groups log lines by their shape, for log_triage.yaml. Reads {files, level, limit} as JSON, and prints JSON."""

import gzip
import json
import re
import sys
from collections import Counter

SEVERITY = ["info", "warning", "error", "fatal"]
LEVELS = {
    **dict.fromkeys([b"trace", b"debug", b"info", b"notice"], "info"),
    **dict.fromkeys([b"warn", b"warning"], "warning"),
    **dict.fromkeys([b"err", b"error", b"severe"], "error"),
    **dict.fromkeys([b"crit", b"critical", b"fatal", b"panic"], "fatal"),
}
# Only a line's first level counts: "INFO retrying after an error" is no error.
LEVEL = re.compile(rb"(?<![\w/.-])(%b)(?![\w/-])" % b"|".join(LEVELS), re.IGNORECASE)
COLOUR = re.compile(rb"\x1b\[[\d;]*m")
VARIABLE = re.compile(rb"\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b|\b[a-zA-Z]*\d\w*")
LINE_BYTES = 2000
MOST_SHAPES = 100_000


def lines(path):
    """The start of each line, so that a file with no line breaks takes no more memory than any other."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
        while line := file.readline(LINE_BYTES):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(LINE_BYTES)
            yield COLOUR.sub(b"", line)


def triage(files, level, limit):
    wanted = SEVERITY[SEVERITY.index(level) :]
    total, levels, problems = 0, Counter(), {}
    for path in files:
        for number, line in enumerate(lines(path), 1):
            total += 1
            word = LEVEL.search(line)
            if not word or (severity := LEVELS[word[0].lower()]) not in wanted:
                continue
            levels[severity] += 1
            shape = VARIABLE.sub(b"#", line[word.start() :]).strip()[:200]
            if shape in problems:
                problems[shape]["count"] += 1
            elif len(problems) < MOST_SHAPES:
                example = line.decode(errors="replace").strip()[:300]
                problems[shape] = {"level": severity, "count": 1, "first": f"{path}:{number}", "example": example}
    ranked = sorted(problems.values(), key=lambda problem: (problem["level"] != "fatal", -problem["count"]))
    return {"lines": total, "levels": levels, "problems": ranked[:limit]}


if __name__ == "__main__":
    json.dump(triage(**json.load(sys.stdin.buffer)), sys.stdout)
