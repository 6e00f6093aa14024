"""The browser example, in real Chromium through Playwright's MCP server. The model is scripted, and reads the page."""

import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs

from support.models import Data, Scripted, call, use_model
from support.project import REPOSITORY
from support.web import Reply, Web

PARTS = Path(os.environ["FLOWTOOL_TEST_PARTS"])
HTML = {"Content-Type": "text/html; charset=utf-8"}
FORM = b"""<title>Join</title><form method=post action=/joined>
<label>Full name <input name=name></label> <label>Newsletter <input type=checkbox name=news></label> <button>Join</button></form>"""


def on_the_page(sent, pattern):
    pages = [json.loads(each["content"]).get("result", "") for each in sent["messages"] if each["role"] == "tool"]
    return re.findall(pattern, "\n".join(pages))[-1]


def ref(sent, label):
    return on_the_page(sent, rf"{label}.*\[ref=(\w+)\]")


def fill(sent):
    name = {"name": "Full name", "type": "textbox", "target": ref(sent, 'textbox "Full name"'), "value": "Zoë O'Neil"}
    news = {"name": "Newsletter", "type": "checkbox", "target": ref(sent, 'checkbox "Newsletter"'), "value": "true"}
    return call("browser__browser_fill_form", fields=[name, news])


def test_the_example_fills_in_a_form_and_sends_it(project):
    project.env["PATH"] = os.pathsep.join([str(PARTS / "node/bin"), project.env["PATH"]])
    options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", shutil.which("chromium")]
    server = {"command": str(PARTS / "playwright-mcp/node_modules/.bin/playwright-mcp"), "args": options}
    project.write("flowtool.yaml", json.dumps({"mcp_servers": {"browser": server}}))
    project.workflow("fill_form", (REPOSITORY / "workflows/fill_form.yaml").read_text())
    with Web() as site, Scripted() as model:
        site.on("/join", Reply(FORM, headers=HTML))
        site.on("/joined", Reply(b"<h1>Welcome, member 4711</h1>", headers=HTML))
        use_model(project, model.entry())
        model.says(
            call("browser__browser_navigate", url=f"{site.url}/elsewhere"),
            call("browser__browser_navigate", url=f"{site.url}/join"),
            call("browser__browser_snapshot"),
            fill,
            lambda sent: call("browser__browser_click", target=ref(sent, 'button "Join"')),
            call("browser__browser_snapshot"),
            lambda sent: Data({"sent": True, "page_says": on_the_page(sent, r"Welcome, member \d+")}),
        )
        reply = project.cli_json(
            "run",
            "fill_form",
            "--inputs",
            json.dumps({"url": f"{site.url}/join", "values": {"name": "Zoë O'Neil", "newsletter": True}}),
        )
    assert reply.get("result") == {"sent": True, "page_says": "Welcome, member 4711"}, (reply, model.results())
    [posted] = site.sent_to("/joined")
    assert parse_qs(posted.body.decode()) == {"name": ["Zoë O'Neil"], "news": ["on"]}
    assert site.sent_to("/elsewhere") == []
    assert "browser__browser_run_code_unsafe" not in model.offered()
