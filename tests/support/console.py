"""`flowtool console` in a process of its own, on a free port of loopback."""

import html
import json
import re

import httpx

from support.project import eventually

TOKEN = "the-console-token-of-these-tests"
SECRET = "a-secret-of-the-shop"


class Console:
    def __init__(self, project, token=TOKEN, opens=False, port=0):
        """With no token, it takes the one that the console makes."""
        self.project = project
        project.env |= {"FLOWTOOL_CONSOLE_TOKEN": token}
        self.process = project.spawn("console", "--port", str(port), *([] if opens else ["--no-open"]), text=True)
        del project.env["FLOWTOOL_CONSOLE_TOKEN"]
        self.link = self.process.stdout.readline().strip()
        assert self.link.startswith("http://127.0.0.1:"), self.process.stderr.read()
        self.url, _, made = self.link.partition("#token=")
        self.url, self.token = self.url.rstrip("/"), token or made
        self.stranger = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def get(self, path, **query):
        return self.stranger.get(path, params=query or None, headers=self.headers)

    def post(self, path, **body):
        return self.stranger.post(path, json=body, headers=self.headers).json()

    def text(self, path, **query):
        """What a person reads on the page."""
        main = self.get(path, **query).text.partition("<main")[2].partition(">")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())

    def shown(self, run, **query):
        """The text in the first box of a run's panel, exactly."""
        panel = self.get(f"/runs/{run}", **query).text.partition('id="panel"')[2]
        return html.unescape(re.search(r"<pre[^>]*><code>(.*?)</code>", panel, re.DOTALL)[1])

    def filled(self, path):
        """A page's text fields, as a browser would send them if they were left alone."""
        fields = re.findall(r'<textarea[^>]*name="fields\.(.*?)"[^>]*>\n(.*?)<', self.get(path).text, re.DOTALL)
        return {name: html.unescape(text) for name, text in fields}

    def start(self, name, text=None, /, **fields):
        """Gives the run once it has ended or waits."""
        if text:
            self.project.workflow(name, text)
        return self.settled(self.post(f"/workflows/{name}/start", fields=fields))

    def settled(self, started):
        assert "go" in started, started
        run = started["go"].removeprefix("/runs/")
        eventually(lambda: self.status(run) != "running")
        return run

    def status(self, run):
        return re.search(r'id="run-status".*?class="status (\w+)', self.get(f"/runs/{run}").text)[1]

    def result(self, run):
        eventually(lambda: self.status(run) not in ("running", "waiting"))
        return json.loads(self.get(f"/runs/{run}/download").text)

    def keys(self, run):
        """Of the waits whose forms are on a run's page."""
        return [html.unescape(key) for key in re.findall(r'name="key" value="(.*?)"', self.get(f"/runs/{run}").text)]

    def answer(self, run, /, **fields):
        return self.post(f"/runs/{run}/answer", key=self.keys(run)[0], fields=fields)

    def stop(self):
        self.stranger.close()
        self.process.terminate()
        assert self.process.wait(30) == 0
        assert "Traceback" not in self.process.stderr.read()
