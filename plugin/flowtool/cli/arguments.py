"""The commands and their arguments. Each names its function, which is imported only when it is the one."""

from argparse import SUPPRESS, ArgumentParser

from flowtool import __version__


def parser() -> ArgumentParser:
    root = ArgumentParser(
        prog="flowtool",
        description="Workflow files as MCP tools.",
        epilog="Exit codes: 0 done, 1 failed or cancelled, 2 bad call or bad file, 3 waiting, 130 interrupted.",
    )
    root.add_argument("--version", action="version", version=f"flowtool {__version__}")
    root.set_defaults(project=None, json=False)
    commands = root.add_subparsers(metavar="COMMAND", required=True)

    def add_common(to: ArgumentParser) -> None:
        to.add_argument("--project", metavar="DIR", default=SUPPRESS, help="default: FLOWTOOL_PROJECT, else here")
        to.add_argument("--json", action="store_true", default=SUPPRESS, help="print the reply as MCP gives it")

    def command(name: str, function: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        sub.set_defaults(function=function)
        add_common(sub)
        return sub

    add_common(root)

    serve = command("serve", "serving:serve", "serve the workflows as MCP tools, on standard input and output")
    serve.add_argument("--http", metavar="HOST:PORT", help="serve over HTTP instead, behind FLOWTOOL_TOKEN")

    console = command("console", "console:console", "open a local page to watch runs, answer waits and edit workflows")
    console.add_argument("--port", type=natural, metavar="N", help="default: 7420, or a free one")
    console.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    console.add_argument("--no-open", action="store_true", help="don't start a browser")

    install = command("install", "hosts:install", "add flowtool to an assistant's config")
    install.add_argument("host", choices=["claude-code", "codex", "cursor", "vscode", "gemini", "claude-desktop"])
    login = command("login", "hosts:login", "sign in to a hosted MCP server with OAuth")
    login.add_argument("server", metavar="SERVER")
    login.add_argument("--logout", action="store_true", help="forget the login instead")
    login.add_argument("--no-open", action="store_true", help="print the address, and don't start a browser")
    command("doctor", "hosts:doctor", "check the config, servers, models and state, and say what to do")

    init = command("init", "init:init", "add a first workflow to the project")
    init.add_argument("--from", dest="example", metavar="EXAMPLE", help="copy one of the examples")
    init.add_argument("--import-servers", action="store_true", help="take the assistants' MCP servers, unasked")

    command("list", "files:list_workflows", "list the workflows, and the files that are broken")

    check = command("check", "files:check", "find the mistakes in workflow files, without running them")
    check.add_argument("files", nargs="*", metavar="FILE", help="default: every workflow")

    test = command("test", "testing:test", "run the cases in NAME.test.yaml files, with steps mocked")
    test.add_argument("names", nargs="*", metavar="NAME", help="a workflow or a test file; default: all")

    catalog = command("catalog", "describing:catalog", "search workflows, tools, step types and functions")
    catalog.add_argument("query", nargs="?", metavar="QUERY")
    catalog.add_argument("--name", metavar="NAME", help="show the whole of one entry")
    catalog.add_argument("--offset", type=natural, default=0, metavar="N")

    command("graph", "describing:graph", "draw a workflow in Mermaid").add_argument("name", metavar="NAME")
    command("schema", "describing:schema", "print the JSON Schema of a workflow file, for editors")

    trust = command("trust", "trust:trust", "let the catalog and composed workflows use the project's MCP servers")
    instead = trust.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="show what is trusted and granted")
    instead.add_argument("--revoke", metavar="POWER", help="take back a grant as it is listed; '*' for all")

    run = command("run", "runs:run", "run a workflow and print its result")
    run.add_argument("name", metavar="NAME")
    add_inputs(run)
    run.add_argument("--reuse", metavar="RUN", help="keep that run's succeeded steps where nothing has changed")
    run.add_argument("--stop-after", metavar="ID", help="end at this step, with its output as the result")

    status = command("status", "runs:status", "show a run and its steps, or the latest runs")
    status.add_argument("run", nargs="?", metavar="RUN")
    status.add_argument("--follow", "-f", action="store_true", help="show steps and their output as they go")
    status.add_argument("--workflow", metavar="NAME", help="list only this workflow's runs")
    status.add_argument("--status", choices=["running", "waiting", "succeeded", "failed", "cancelled"])
    status.add_argument("--offset", type=natural, default=0, metavar="N")

    answer = command("answer", "runs:answer", "answer a run's wait, or send it a signal")
    answer.add_argument("run", metavar="RUN")
    answer.add_argument("id", nargs="?", metavar="ID", help="default: the only open wait")
    how = answer.add_mutually_exclusive_group()
    how.add_argument("--approve", action="store_true")
    how.add_argument("--reject", action="store_true")
    how.add_argument("--value", metavar="JSON")
    answer.add_argument("--comment", metavar="TEXT", help="with --approve or --reject")

    read = command("read", "runs:read", "evaluate an expression over a run's result, steps and inputs")
    read.add_argument("run", metavar="RUN")
    read.add_argument("expr", nargs="?", default="result", metavar="EXPR")
    read.add_argument("--offset", type=natural, default=0, metavar="N", help="with --json: where the page starts")

    command("cancel", "runs:cancel", "cancel a run").add_argument("run", metavar="RUN")
    retry = command("retry", "runs:retry", "retry a failed or cancelled run, keeping its succeeded steps")
    retry.add_argument("run", metavar="RUN")

    schedule = command("schedule", "schedules:schedule", "run a workflow at set times, or until a goal is met")
    schedule.add_argument(
        "action", nargs="?", default="list", choices=["set", "list", "get", "pause", "resume", "close"]
    )
    schedule.add_argument("target", nargs="?", metavar="NAME_OR_ID", help="a workflow to set, or a schedule")
    schedule.add_argument("--id", metavar="ID", help="with set: the schedule to make or replace")
    schedule.add_argument("--cron", action="append", metavar="LINE", help="may be repeated; default: the file's own")
    schedule.add_argument("--timezone", metavar="ZONE", help="such as Europe/Paris")
    schedule.add_argument("--goal", metavar="JSON", help="{check or judge, max_runs, budget, state}")
    add_inputs(schedule)

    state = command("state", "state:state", "show what a workflow remembers")
    state.add_argument("name", metavar="NAME")
    state.add_argument("--key", metavar="KEY", help="only that of this state_key")
    state.add_argument("--reset", action="store_true", help="forget it")

    worker = command(
        "worker", "serving:worker", "carry on the project's runs: timers, answers, and those of dead processes"
    )
    worker.add_argument("--labels", default="", metavar="A,B", help="on Temporal: also take steps with these `runs_on`")
    worker.add_argument("--slots", type=natural, default=100, metavar="N", help="on Temporal: steps at once, per label")
    return root


def add_inputs(to: ArgumentParser) -> None:
    to.add_argument("-i", "--input", action="append", default=[], metavar="KEY=VALUE")
    to.add_argument("--inputs", metavar="JSON", help="a JSON object, or - to read one from standard input")


def natural(text: str) -> int:
    if not 0 <= (number := int(text)) <= 10**12:
        raise ValueError(text)
    return number
