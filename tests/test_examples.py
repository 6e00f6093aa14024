"""Each example does its job through a real server in both eras, then meets awkward input in this process."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest
from mcp.types import ElicitResult

from support.models import Data, Scripted, call, use_model, verdicts
from support.project import REPOSITORY, Project
from support.web import Reply, Web

EXAMPLES = REPOSITORY / "workflows"
NAMES = sorted(path.stem for path in EXAMPLES.glob("*.yaml") if "." not in path.stem)
ODD_NAME = 'a "b":1:\té\n[c].py'
SERVERS = {
    "git": {"command": "mcp-server-git"},
    "memory": {"command": sys.executable, "args": [str(REPOSITORY / "tests/support/memory_server.py")]},
    "browser": {"command": "playwright-mcp"},  # tests/extra/models runs the example that needs it
}


def git(project, *arguments):
    command = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *arguments]
    done = subprocess.run(command, cwd=project.dir, env=project.env, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def commit(project, message, files=None):
    for path, content in (files or {}).items():
        git(project, "--literal-pathspecs", "add", project.write(path, content))
    git(project, "commit", "--allow-empty", "-m", message)
    return git(project, "rev-parse", "HEAD")


def add_examples(project):
    shutil.copytree(EXAMPLES, project.dir / "workflows")
    project.write("flowtool.yaml", json.dumps({"mcp_servers": SERVERS, "models": {"default": "claude-code"}}))


def result(reply):
    assert reply.get("status") == "succeeded", reply
    return reply["result"]


def person(approved):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"approved": approved})

    return answer


def deploy(session, web, target, **inputs):
    asked = session.call("deploy", target=target, health_url=f"{web.url}/health", checks=3, interval=0, **inputs)
    assert asked.get("status") == "waiting", asked
    return session.call("workflow_answer", run=asked["run"], id="approve")


@pytest.fixture
def web():
    with Web() as web:
        yield web


@pytest.fixture
def folder(project):
    add_examples(project)
    return project


@pytest.fixture
def model(folder):
    with Scripted() as model:
        use_model(folder, model.entry())
        yield model


@pytest.fixture
def repository(folder):
    git(folder, "init", "-b", "main")
    return folder


@pytest.fixture(scope="module", params=["legacy", "auto"], ids=["sessions", "stateless"])
def shop(request, tmp_path_factory):
    """A project with a history, and in `served` the one connection that its tests share."""
    with Project(tmp_path_factory.mktemp("shop")) as shop:
        add_examples(shop)
        git(shop, "init", "-b", "main")
        cart = "def total():\n    # FIXME: rounding\n    return {}\n"
        shop.commits = [
            commit(shop, "Start the shop", {"cart.py": cart.format(0), "README.md": "TODO: write this\n"}),
            commit(shop, "feat(cart): count flaky coupons\n\nCommit: 123 began it.", {"cart.py": cart.format(1)}),
            commit(shop, "Fix the cursed total", {"cart.py": cart.format(2)}),
        ]
        git(shop, "tag", "v1", shop.commits[0])
        with shop.connect(request.param, elicitation_callback=person(approved=True)) as shop.served:
            yield shop


def test_the_examples_pass_the_check_with_the_repositorys_config(project):
    reply = project.cli_json("check", "--project", REPOSITORY)
    assert {each["code"] for each in reply.pop("warnings", ())} <= {"server_not_asked"}
    assert reply == {"checked": len(NAMES)}


def test_every_example_is_in_the_manual():
    manual = (REPOSITORY / "docs/examples.md").read_text()
    assert [name for name in NAMES if f"workflows/{name}.yaml" not in manual] == []


def test_every_example_is_a_tool(shop):
    assert sorted(name for name in shop.served.tools() if not name.startswith("workflow_")) == NAMES


def test_todos_lists_fixmes_first(shop):
    assert result(shop.served.call("todos")) == {
        "todo": 1,
        "fixme": 1,
        "files": 2,
        "notes": ["cart.py:2: FIXME: rounding", "README.md:1: TODO: write this"],
    }


def test_release_notes_start_at_the_last_tag(shop):
    _, feature, fix = (each[:7] for each in shop.commits)
    assert result(shop.served.call("release_notes")) == {
        "since": "v1",
        "commits": 2,
        "notes": f"## Added\n\n- count flaky coupons ({feature})\n\n## Fixed\n\n- Fix the cursed total ({fix})",
    }


def test_hotspots_ranks_files_by_commits(shop):
    assert result(shop.served.call("hotspots")) == {
        "files_changed": 2,
        "hotspots": [
            {"file": "cart.py", "commits": 3, "added": 5, "deleted": 2, "most_edited": "def total():"},
            {"file": "README.md", "commits": 1, "added": 1, "deleted": 0, "most_edited": None},
        ],
    }


def test_failing_tests_groups_failures_by_cause(shop):
    shop.write("tests/test_broken.py", "import no_such_module\n")
    shop.write(
        "tests/test_prices.py",
        """\
        import pytest
        def test_passes(): pass
        def test_skips(): pytest.skip()
        @pytest.mark.parametrize("n", range(4))
        def test_divides(n): n / 0
        """,
    )
    assert result(shop.served.call("failing_tests")) == {
        "passed": 1,
        "failed": 5,
        "skipped": 1,
        "causes": [
            {
                "error": "ZeroDivisionError: division by zero",
                "at": "tests/test_prices.py:5",
                "count": 4,
                "tests": [f"tests.test_prices.test_divides[{n}]" for n in range(3)],
            },
            {
                "error": "ModuleNotFoundError: No module named 'no_such_module'",
                "at": "tests/test_broken.py:1",
                "count": 1,
                "tests": ["tests.test_broken"],
            },
        ],
    }


def test_log_triage_joins_lines_of_one_shape(shop):
    shop.write("logs/app.log", "10:00 INFO no error\n10:01 ERROR order 17 failed\n10:02 WARN slow\n")
    shop.write("logs/old.log.gz", gzip.compress(b"09:00 ERROR order 4a2 failed\n09:01 FATAL disk full"))
    assert result(shop.served.call("log_triage")) == {
        "lines": 5,
        "levels": {"error": 2, "fatal": 1},
        "problems": [
            {"level": "fatal", "count": 1, "first": "logs/old.log.gz:2", "example": "09:01 FATAL disk full"},
            {"level": "error", "count": 2, "first": "logs/app.log:2", "example": "10:01 ERROR order 17 failed"},
        ],
    }


def test_csv_report_totals_each_group(shop):
    shop.write("sales.csv", 'region,amount\nEast,0.1\nWest,"$1,200.50"\nEast,0.2\nEast,n/a\nWest,\nWest,"1,5"\n')
    inputs = {"file": "sales.csv", "group_by": "region", "sum": "amount", "limit": 1, "save_as": "totals.csv"}
    assert result(shop.served.call("csv_report", **inputs)) == {
        "rows": 6,
        "not_numbers": 3,
        "total": 1200.8,
        "groups": 2,
        "top": [{"group": "West", "rows": 1, "total": 1200.5}],
        "saved": str(shop.dir / "totals.csv"),
    }
    assert shop.read("totals.csv") == "group,rows,total\nWest,1,1200.5\nEast,2,0.3\n"


def test_branch_status_joins_every_page_with_the_git_servers_branches(shop, web):
    def pull(number, label, state="closed", merged_at=None):
        return {"number": number, "head": {"label": label}, "state": state, "merged_at": merged_at}

    for branch in ("coupons", "fix/total", "idea"):
        git(shop, "branch", branch)
    first = [pull(5, "stranger:main", "open"), pull(4, "Acme:coupons", "open"), pull(3, None)]
    second = [pull(2, "Acme:fix/total", merged_at="2026-01-01T00:00:00Z"), pull(1, "Acme:coupons")]
    web.on("/repos/acme/shop/pulls", Reply(first, headers={"Link": f'<{web.url}/more>; rel="next"'}))
    web.on("/more", Reply(status=503, headers={"Retry-After": "0"}), Reply(second))
    assert result(shop.served.call("branch_status", repo="acme/shop", api=web.url)) == {
        "pull_requests": 5,
        "branches": {"open": ["coupons #4"], "merged": ["fix/total #2"], "none": ["idea", "main"]},
    }


def test_copy_commits_retries_each_item_and_skips_what_is_there(shop):
    copied = result(shop.served.call("copy_commits"))
    [failure] = copied.pop("first_failures")
    assert copied == {"copied": 2, "already_there": 0, "failed": 1}
    assert failure["commit"] == shop.commits[2]
    assert "the graph is busy" in failure["error"]

    again = shop.served.call("copy_commits")
    assert (result(again)["copied"], result(again)["already_there"]) == (0, 2)
    stored = shop.served.call("workflow_read", run=again["run"], expr="steps.known.data.entities[0].observations[2]")
    assert stored["value"] == "Message: feat(cart): count flaky coupons\n\nCommit: 123 began it."


def test_deploy_polls_until_healthy_and_rolls_back_if_never(shop, web, tmp_path):
    site, first = tmp_path / "the site", shop.commits[0]
    web.on("/health", Reply(status=503), Reply(b"starting"), Reply(first.encode()))
    assert result(deploy(shop.served, web, str(site), ref="v1")) == {"deployed": first, "replaced": None}
    assert len(web.requests) == 3

    assert deploy(shop.served, web, str(site))["error"]["step"] == "health"
    assert len(web.requests) == 6
    assert (site / "current/REVISION").read_text() == f"{first}\n"
    assert not (site / "lock").exists()

    web.on("/health", lambda _: Reply((site / "current/REVISION").read_bytes()))
    assert result(deploy(shop.served, web, str(site))) == {"deployed": shop.commits[2], "replaced": first}
    assert "return 2" in (site / "current/cart.py").read_text()


@pytest.mark.parametrize("in_git", [False, True])
def test_todos_copes_with_no_notes_odd_names_and_odd_bytes(folder, in_git):
    if in_git:
        git(folder, "init")
        folder.write(".gitignore", "node_modules\n.venv\n")
    assert result(folder.call("todos")) == {"todo": 0, "fixme": 0, "files": 0, "notes": []}

    folder.write(ODD_NAME, b"TODOS\nx # TODO caf\xe9\r\n")
    folder.write("src/min.js", "x;" * 10_000 + "//FIXME " + "y" * 10_000)
    for unread in ("node_modules/a.js", ".venv/a.py"):
        folder.write(unread, "TODO")
    folder.write("picture.png", b"\0 TODO")
    assert result(folder.call("todos"))["notes"] == [
        f"src/min.js:1: FIXME {'y' * 114}",
        f"{ODD_NAME}:2: TODO caf\ufffd",
    ]


def test_release_notes_need_no_tag_and_no_convention(repository):
    subjects = ["Address a review", "Add a cart", "Add a till", "feat!: rename it"]
    review, _, till, rename = (commit(repository, subject)[:7] for subject in subjects)
    assert result(repository.call("release_notes", limit=1)) == {
        "since": None,
        "commits": 4,
        "notes": f"## Breaking changes\n\n- rename it ({rename})\n\n## Added\n\n- Add a till ({till})\n- and 1 more"
        f"\n\n## Changed\n\n- Address a review ({review})",
    }
    assert result(repository.call("release_notes", since="HEAD")) == {"since": "HEAD", "commits": 0, "notes": ""}
    assert "v9" in repository.call("release_notes", since="v9")["error"]["message"]


def test_hotspots_copes_with_no_commits_odd_names_and_deleted_files(repository):
    assert result(repository.call("hotspots")) == {"files_changed": 0, "hotspots": []}

    commit(repository, "Add", {ODD_NAME: "a\nb\n", "gone.txt": "a\n", "picture.png": b"\0"})
    git(repository, "rm", "gone.txt")
    commit(repository, "Remove")
    assert result(repository.call("hotspots"))["hotspots"] == [
        {"file": ODD_NAME, "commits": 1, "added": 2, "deleted": 0, "most_edited": None}
    ]


def test_failing_tests_copes_with_no_test_and_with_one(folder):
    assert result(folder.call("failing_tests")) == {"passed": 0, "failed": 0, "skipped": 0, "causes": []}

    folder.write("my tests/test_it.py", "def test_sum(): assert 1 + 1 == 3\ndef test_other(): pass\n")
    assert result(folder.call("failing_tests", path="my tests", keyword="sum"))["causes"] == [
        {
            "error": "assert (1 + 1) == 3",
            "at": "my tests/test_it.py:1",
            "count": 1,
            "tests": ["my tests.test_it.test_sum"],
        }
    ]


def test_log_triage_copes_with_no_files_long_lines_and_odd_bytes(folder):
    assert folder.call("log_triage", glob="*.txt")["error"]["message"] == "No file matches *.txt"

    folder.write("-é.log", b"x" * 1_000_000 + b"\nGET /error 200\n\x1b[33mwarning\x1b[0m: caf\xe9\r\n")
    assert result(folder.call("log_triage")) == {"lines": 3, "levels": {}, "problems": []}
    assert result(folder.call("log_triage", level="warning"))["problems"] == [
        {"level": "warning", "count": 1, "first": "-é.log:3", "example": "warning: caf\ufffd"}
    ]


def test_csv_report_reads_a_european_export_and_names_the_headings(folder):
    folder.write("export.csv", "Stadt;Betrag\r\nKöln;1.234,5 €\r\nKöln;-0,5\r\n".encode("cp1252"))
    inputs = {"file": "export.csv", "group_by": "Stadt", "decimal_mark": ",", "encoding": "cp1252"}
    report = result(folder.call("csv_report", sum="Betrag", **inputs))
    assert (report["top"], report["saved"]) == ([{"group": "Köln", "rows": 2, "total": 1234}], None)
    assert "Betrag" in folder.call("csv_report", sum="amount", **inputs)["error"]["message"]


def test_csv_report_leaves_out_a_row_of_totals_and_asks_about_a_company_of_that_name(folder):
    inputs = {"file": "sales.csv", "group_by": "company", "sum": "amount"}
    folder.write("sales.csv", "company,amount\nShell,10\nBP,20\nEni,5\nTotal,35\n")
    assert result(folder.call("csv_report", **inputs))["total"] == 35
    folder.write("sales.csv", "company,amount\nShell,10\nBP,20\nEni,5\nTotal,7\n")
    assert "`skip_footer: 0`" in folder.call("csv_report", **inputs)["error"]["message"]
    assert result(folder.call("csv_report", skip_footer=0, **inputs))["total"] == 42


def test_a_rejected_deploy_touches_nothing(repository, web):
    commit(repository, "Start", {"index.html": "Hello"})
    with repository.in_process(elicitation_callback=person(approved=False)) as session:
        assert deploy(session, web, "site")["error"]["code"] == "rejected"
    assert not (repository.dir / "site").exists()


def test_a_failed_first_deploy_leaves_no_link_and_another_runs_lock_stays(repository, web):
    commit(repository, "Start", {"index.html": "Hello"})
    site = repository.dir / "site"
    with repository.in_process(elicitation_callback=person(approved=True)) as session:
        assert deploy(session, web, "site")["error"]["step"] == "health"
        assert [path.name for path in site.iterdir()] == ["releases"]

        (site / "lock").mkdir()
        assert "Another deploy is under way" in deploy(session, web, "site")["error"]["message"]
        assert (site / "lock").is_dir()


def test_summarize_sends_back_a_long_draft_and_then_the_critics_faults(folder, model):
    folder.write("minutes.json", "The launch moves to May.")
    model.says(
        "word " * 11, "It moves.", Data({"value": ["It omits the month"]}), "It moves to May.", Data({"value": []})
    )
    assert result(folder.call("summarize", file="minutes.json", words=10)) == {
        "summary": "It moves to May.",
        "faults": [],
        "drafts": 2,
    }
    assert "It omits the month" in model.heard(3)


def test_extract_invoices_goes_on_past_one_that_is_too_long(folder, model):
    folder.write("invoices/a.txt", "Acme, invoice 007 of 2 March 2030: 12.50 EUR")
    folder.write("invoices/b.eml", "x" * 20_000)
    fields = {"seller": "Acme", "number": "007", "date": "2030-03-02", "total": 12.5, "currency": "EUR"}
    model.says(Data(fields | {"date": "2 March"}), Data(fields))
    [failed] = result(folder.call("extract_invoices"))["failed"]
    assert (failed["file"], "max_input_bytes" in failed["error"]) == ("invoices/b.eml", True)
    assert folder.read("invoices.csv").splitlines()[1:] == ["invoices/a.txt,Acme,007,2030-03-02,12.5,EUR"]


def test_triage_follows_the_judge(folder, model):
    report = {"title": "Saving fails", "to_reproduce": ["Press Save"]}
    model.says(
        verdicts("fail", "pass", "pass"),
        Data(report),
        verdicts("fail", "fail", "pass"),
        verdicts("fail", "unsure", "fail"),
    )
    assert result(folder.call("triage", message="Save does nothing")) == {"queue": "bugs", "report": report}
    assert [result(folder.call("triage", message=each))["queue"] for each in ("Refund?", "Hello")] == [
        "billing",
        "general",
    ]


def test_code_review_drops_what_its_verifier_refutes(repository, model):
    commit(repository, "Start", {"cart.py": "total = 0\n"})
    assert (result(repository.call("code_review")), model.asked) == ({"confirmed": [], "dismissed": 0}, [])
    repository.write("cart.py", "total = price / count\n")
    real, false = ({"file": "cart.py", "line": 1, "problem": each} for each in ("It divides by zero", "It is slow"))
    model.says(
        call("read_file", path="cart.py"),
        Data({"value": [real, false]}),
        lambda sent: Data({"evidence": "See line 1", "confirmed": "by zero" in str(sent)}),
    )
    assert result(repository.call("code_review")) == {"confirmed": [real | {"evidence": "See line 1"}], "dismissed": 1}


def test_write_guide_ends_only_with_both_files_and_writes_nowhere_else(folder, model):
    paths = ["README.md", "docs/guide/README.md", "docs/guide/examples.md"]
    stray, first, second = (call("write_file", path=path, content="Text") for path in paths)
    model.says(stray, first, Data({"sources": ["a.py"]}), second, Data({"sources": ["a.py"]}))
    assert result(folder.call("write_guide", topic="retries"))["files"] == [
        str(folder.dir / path) for path in paths[1:]
    ]
    assert [folder.read(path) for path in paths] == ["", "Text", "Text"]
    assert "Write only in docs/guide." in model.results()[0]
