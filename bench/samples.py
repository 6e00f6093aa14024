"""Made-up data of everyday sizes for the examples to work on. The same on every run."""

import random
import subprocess

ORDERS, LOG_LINES, COMMITS, FILES, FUNCTIONS = 10_000, 50_000, 1000, 100, 20
RELEASE_COMMITS = 100
_WORDS = ["order", "invoice", "cart", "price", "stock", "refund", "search", "session", "report", "export"]


def write_samples(folder, scale):
    pick = random.Random(0)
    _repository(folder, pick, scale)
    (folder / "orders.csv").write_text(
        "id,date,customer,region,product,quantity,amount\n" + "".join(_orders(pick, ORDERS * scale))
    )
    (folder / "app.log").write_text("".join(_log(pick, LOG_LINES * scale)))
    (folder / ".gitignore").write_text("/*\n!/src\n")


def _orders(pick, count):
    for n in range(count):
        date = f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}"
        region = pick.choice(["North", "South", "East", "West", "Central"])
        what = f"SKU-{pick.randrange(500):04},{pick.randint(1, 9)},{pick.uniform(5, 500):.2f}"
        yield f"{10_000 + n},{date},customer-{pick.randrange(2000)},{region},{what}\n"


def _log(pick, count):
    for n in range(count):
        [level] = pick.choices(["INFO", "WARN", "ERROR"], [95, 4, 1])
        said = f"{pick.choice(_WORDS)} request {pick.randrange(10**6)} took {pick.randrange(900)} ms"
        yield f"2026-06-{1 + n // 86400:02}T{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}Z {level} {said}\n"


def _function(number, pick):
    lines = [f"    {pick.choice(_WORDS)} = load_{pick.choice(_WORDS)}(key, {pick.randrange(100)})\n" for _ in range(5)]
    note = f"    # {pick.choice(['TODO', 'FIXME'])}: handle a missing {pick.choice(_WORDS)}\n" * (pick.random() < 0.05)
    return f"def task_{number}(key):\n{''.join(lines)}{note}\n\n"


def _repository(folder, pick, scale):
    """After the first, each commit rewrites one function in each of up to three files."""
    files = [[_function(number, pick) for number in range(FUNCTIONS)] for _ in range(FILES * scale)]
    stream = []
    for commit in range(COMMITS * scale):
        changed = pick.sample(range(len(files)), pick.randint(1, 3)) if commit else range(len(files))
        subject = f"{pick.choice(['Add', 'Fix', 'Update', 'Remove'])} the {' and the '.join(pick.sample(_WORDS, 2))}"
        stream.append(f"commit refs/heads/main\ncommitter bench <> {1_700_000_000 + commit} +0000\n{_data(subject)}")
        for file in changed:
            number = pick.randrange(FUNCTIONS)
            files[file][number] = _function(number, pick)
            stream.append(f"M 644 inline src/module_{file}.py\n{_data(''.join(files[file]))}")
    for command, text in (("init -b main", ""), ("fast-import", "".join(stream)), ("reset --hard", "")):
        subprocess.run(["git", *command.split(), "--quiet"], cwd=folder, input=text, text=True, check=True)


def _data(text):
    return f"data {len(text)}\n{text}\n"
