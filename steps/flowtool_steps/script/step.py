"""The keys of a script, and what its exit means."""

import errno
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from flowtool.step import (
    Context,
    Json,
    Outline,
    Problem,
    Step,
    StepError,
    Surroundings,
    Text,
    Words,
    as_text,
    fixed,
    has_expression,
)
from flowtool.step.pieces import Unclosed, split
from flowtool.step.powers import CREDENTIAL_ENDINGS
from flowtool_steps.files import path_problems
from flowtool_steps.script.process import Process

# Each takes the source next, and then the script's arguments.
_SHELLS = {
    "bash": (["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"], ["script"]),
    "sh": (["sh", "-ec"], ["script"]),
    "python": (["python3", "-c"], []),
    "node": (["node", "-e"], ["--"]),
    "pwsh": (["pwsh", "-NoProfile", "-NonInteractive", "-CommandWithArgs"], []),
}
_READS_A_VARIABLE = {"python": 'os.environ["NAME"]', "node": "process.env.NAME", "pwsh": "$env:NAME"}
_BEFORE_SOURCE = re.compile(r"(\S*/)?(((ba|da|z)?sh|python[\d.]*)( -\S+| pipefail)* -[a-z]*c|(node|perl|ruby) -e)")
_ERROR_TAIL = 1500


class Script(Step):
    """Runs a program, or source text in a shell. The output is what it prints."""

    prints: ClassVar[bool] = True
    outputs: ClassVar[Mapping[str, Json]] = {
        "exit_code": {"type": "integer", "description": "As a shell gives it."},
        "stderr": {"type": "string", "description": "The last MiB of the standard error."},
    }
    secret_keys: ClassVar[tuple[str, ...]] = ("env",)
    uses_env: ClassVar[bool] = True
    other_names = ("shell", "bash", "command", "cmd", "exec", "run", "sh", "python", "node")
    other_keys: ClassVar[Words] = {
        "run": "command cmd script code source",
        "shell": "language interpreter",
        "cwd": "working_directory working_dir workdir dir",
        "stdin": "input",
        "args": "arguments",
    }
    other_fields: ClassVar[Words] = {"exit_code": "returncode code rc exit_status"}

    run_: Annotated[list[Text] | str, BeforeValidator(lambda run: run if isinstance(run, list) else as_text(run))] = (
        Field(alias="run")
    )
    """A list is a program and its arguments, with no shell. Text is source for `shell`, and holds no `${{ }}`."""
    shell: Literal["bash", "sh", "python", "node", "pwsh"] = "bash"
    """bash runs with `-eo pipefail`."""
    args: list[Text] = Field(default=[])
    """Further arguments: `$1`, `$2`… in a shell."""
    env: dict[str, Text] = Field(default={})
    """Added to the server's environment."""
    stdin: Json = None
    """Text, which gets a final newline if it lacks one, or any other value as JSON."""
    stdin_file: Text | None = None
    """A file to read from instead, such as another step's `path`."""
    cwd: Text | None = None
    """The working folder, from the project's."""
    ok_codes: list[int] = Field(default=[0])
    """The exit codes that count as success."""

    @classmethod
    def outline(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Outline:
        return Outline(is_text=True)

    @classmethod
    def check(cls, written: Mapping[str, Json], surroundings: Surroundings) -> Iterator[Problem]:
        run = written.get("run")
        if isinstance(run, str) and has_expression(run):
            yield from _expression_in_source(written)
        if isinstance(run, list) and len(run) == 1 and re.fullmatch(r"[\w.-]+ [^/]*", as_text(run[0])):
            message = "in a list, each argument is an item of its own; or write `run` as text"
            yield Problem("bad_value", message, ("run",), warning=True)
        if isinstance(run, list):
            yield from _expression_in_argument(list(map(as_text, run)))
        yield from path_problems(written, "stdin_file", surroundings)
        if "run" in written and (run in ([], "", None) or isinstance(run, dict)):
            yield Problem("bad_value", "`run` must be source text, or a list that starts with a program", ("run",))
        if isinstance(run, list) and "shell" in written:
            yield Problem("conflicting_keys", "`run` as a list uses no shell: drop `shell`", ("shell",))
        if "stdin" in written and "stdin_file" in written:
            yield Problem("conflicting_keys", "give `stdin` or `stdin_file`, not both", ("stdin_file",))

    @classmethod
    def powers(cls, keys: Mapping[str, Json]) -> Iterable[str]:
        run, env = keys["run"], keys.get("env", {})
        program = fixed(run[0]) if isinstance(run, list) and run else None
        # A folder, or any variable but a credential, can make a named program run something else.
        is_plain = (
            isinstance(env, dict) and all(name.endswith(CREDENTIAL_ENDINGS) for name in env) and "cwd" not in keys
        )
        yield f"script:{program}" if program and is_plain else "script"
        if "stdin_file" in keys:
            yield f"read:{keys['stdin_file']}"

    @classmethod
    def summary(cls, written: Mapping[str, Json]) -> str:
        run, args = written["run"], written.get("args", [])
        words = [*(run if isinstance(run, list) else []), *(args if isinstance(args, list) else [args])]
        command = " ".join(word if has_expression(word) else shlex.quote(word) for word in map(as_text, words))
        if isinstance(run, list):
            return command
        return f"{written.get('shell', 'bash')}{f' with {command}' if command else ''}: {as_text(run).strip()}"

    async def run(self, context: Context) -> None:
        output = context.output
        output.trim = True
        process = self._start(context)
        try:
            with context.leading(process.group):
                code = await process.finish()
        except BaseException:
            process.kill()
            await context.end_processes()
            raise
        finally:
            output.fields["stderr"] = process.errors().rstrip("\r\n")
        output.fields["exit_code"] = code
        self._require_ok(code, output.fields["stderr"], process.last_output())

    def imitate(self, context: Context) -> None:
        context.output.trim = True
        fields = context.output.fields
        fields["stderr"] = fields.get("stderr", "").rstrip("\r\n")
        self._require_ok(fields.setdefault("exit_code", 0), fields["stderr"], "")

    def _require_ok(self, code: int, errors: str, printed: str) -> None:
        if code not in self.ok_codes:
            raise StepError("exit_code", _explain(code, errors, printed))

    def _start(self, context: Context) -> Process:
        environment = context.environment() | self.env
        if not (command := self._command(environment)):
            raise StepError("bad_value", "`run` is an empty list: it must start with a program")
        if isinstance(self.run_, list):
            context.require(f"script:{command[0]}")  # so that `deny` sees it, whatever `env` and `cwd` are
        folder = context.project_dir / self.cwd if self.cwd else context.project_dir
        try:
            with ExitStack() as files:
                return Process(command, environment, folder, self._input(context, files), context)
        except ValueError as error:
            raise StepError("bad_value", f"an argument or variable can't be passed on: {error}") from None
        except OSError as error:
            raise self._cannot_start(error, command, environment, folder) from None

    def _command(self, environment: Mapping[str, str]) -> list[str]:
        if isinstance(self.run_, list):
            return [*self.run_, *self.args]
        before, after = _SHELLS[self.shell]
        if self.shell == "python" and not shutil.which(before[0], path=environment.get("PATH")):
            before = [sys.executable, *before[1:]]
        return [*before, self.run_, *after, *self.args]

    def _input(self, context: Context, files: ExitStack) -> IO[bytes] | None:
        """A file rather than a pipe, so that a program that reads none of it blocks nothing."""
        if "stdin_file" in self.model_fields_set and self.stdin_file is None:
            raise StepError("bad_value", "`stdin_file` is null; was the step that it comes from skipped?")
        if self.stdin_file is not None:
            if not (path := context.resolve(self.stdin_file)).is_file():
                raise StepError("file_not_found", f"`stdin_file`: there is no file {self.stdin_file}")
            return files.enter_context(path.open("rb"))
        if "stdin" not in self.model_fields_set:
            return None
        text = as_text(self.stdin)
        file = files.enter_context(TemporaryFile())  # noqa: SIM115
        file.write(text.encode() + (b"\n" if text and not text.endswith("\n") else b""))
        file.seek(0)
        return file

    def _cannot_start(
        self, error: OSError, command: list[str], environment: Mapping[str, str], folder: Path
    ) -> StepError:
        if error.errno == errno.E2BIG:
            values = {f"env.{name}": value for name, value in environment.items()}
            values |= {f"args.{index}": value for index, value in enumerate(self.args)}
            run = self.run_
            values |= {"run": run} if isinstance(run, str) else {f"run.{n}": each for n, each in enumerate(run)}
            name, value = max(values.items(), key=lambda pair: len(pair[1]))
            return StepError(
                "too_large",
                f"`{name}` is {len(value.encode()):,} bytes, and the arguments and environment are more than the"
                " system passes to a program. Send it by `stdin`, or pass the `.path` of the step that made it",
            )
        if not folder.is_dir():
            return StepError("file_not_found", f"`cwd`: there is no folder {folder}")
        if error.errno == errno.ENOENT:
            hint = ". In a list, each argument is an item of its own" if " " in command[0] else ""
            return StepError("program_not_found", f"there is no program `{command[0]}` on PATH{hint}")
        return StepError("cannot_start", f"`{command[0]}` can't be started: {error.strerror}")


def _expression_in_source(written: Mapping[str, Json]) -> Iterator[Problem]:
    from flowtool_steps.script.inlined import moved_to_env

    try:
        pieces = list(split(written["run"]))
    except Unclosed:  # the compiler says so
        return
    if not (first := next((piece for piece in pieces if piece.is_expression), None)):
        return
    reading = _READS_A_VARIABLE.get(as_text(written.get("shell")), '"$NAME"')
    message = (
        "`run` as text is source code, where a value could become a command. Pass the value in `env`"
        f" and read it as {reading}, or write `run` as a list. A computed list goes in `args`"
    )
    repair: list[dict[str, Json]] | None = None
    if moved := moved_to_env(pieces, written):
        source, added = moved
        places = {f"/env/{name}": value for name, value in added.items()} if "env" in written else {"/env": added}
        repair = [{"op": "replace", "path": "/run", "value": source}]
        repair += [{"op": "add", "path": path, "value": value} for path, value in places.items()]
    yield Problem("expression_in_source", message, ("run",), repair, offset=first.start)


def _expression_in_argument(words: list[str]) -> Iterator[Problem]:
    """A warning only, as the value may be safe. Source that starts with it means to run it."""
    for index, word in enumerate(words[:8]):
        if has_expression(word) and not word.startswith("${{") and _BEFORE_SOURCE.fullmatch(" ".join(words[:index])):
            message = f"`{words[0]}` runs this as source code, where a value could become a command. Pass it in `env`"
            yield Problem("expression_in_source", message, ("run", index), warning=True)


def _explain(code: int, errors: str, printed: str) -> str:
    message = f"exit code {code}"
    if code == 128 + signal.SIGPIPE:
        message += (
            ": a command was cut off by a closed pipe, as in `… | head`, which bash's pipefail counts as failure."
            " Use `sed -n 1,10p` in place of head, or add 141 to ok_codes"
        )
    elif code > 128 and code - 128 in signal.valid_signals():
        message += f" ({signal.strsignal(code - 128)})"
    said = (errors or printed).strip()
    return f"{message}: {'…' if len(said) > _ERROR_TAIL else ''}{said[-_ERROR_TAIL:]}" if said else message
