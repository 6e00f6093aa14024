"""Claude Code and Codex, each with a scripted model on loopback in place of its own.

A script is a generator: it yields a tool's name and arguments, and is sent what the model would see of the reply.
"""

import json
import os
import subprocess
from pathlib import Path

from support.web import Reply

PARTS = Path(os.environ["FLOWTOOL_TEST_PARTS"])


def events(*sent):
    body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in sent)
    return Reply(body.encode(), headers={"Content-Type": "text/event-stream"})


class Assistant:
    def __init__(self, project, web):
        self.project, self.web = project, web
        self.env = project.env | {"PATH": os.pathsep.join([str(PARTS / "node/bin"), "/usr/bin", "/bin"])}
        del self.env["FLOWTOOL_HOME"]  # the installed entry has to carry it
        self._calls, self._failure, self._is_done = 0, None, False

    def command(self, *arguments):
        program = PARTS / "hosts/node_modules/.bin" / self.program
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=self.project.dir,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, script, *options):
        self._script = script
        self.web.on(self.route, self._respond)
        output = self.command(*self.arguments, *options)
        if self._failure:
            raise self._failure
        assert self._is_done, output

    def wait_for_servers(self, sent):
        """A reply that has the host wait, where it has begun before its servers are up."""

    def _respond(self, request):
        sent = json.loads(request.body)
        if not sent.get("tools"):  # a request on the side, such as for a title
            return self.say("Fine.")
        if waiting := self.wait_for_servers(sent):
            return waiting
        try:
            tool, arguments = self._script.send(
                _parsed(self.seen(sent, f"call_{self._calls}")) if self._calls else None
            )
            self._calls += 1
            return self.call(sent, f"call_{self._calls}", tool, arguments)
        except StopIteration:
            self._is_done = True
        except Exception as error:
            self._failure = error
        return self.say("Done.")


def _parsed(text):
    print("the model sees:", text)
    try:
        return json.JSONDecoder().raw_decode(text, text.index('{"'))[0]
    except ValueError:
        return text


def _text(content):
    return content if isinstance(content, str) else "".join(each.get("text", "") for each in content)


class ClaudeCode(Assistant):
    name, program, route = "claude-code", "claude", "/v1/messages"
    arguments = (
        "-p",
        "Go.",
        "--permission-mode",
        "default",
        "--allowedTools",
        "mcp__flowtool,mcp__plugin_flowtool_flowtool,Skill",
    )

    def __init__(self, project, web):
        super().__init__(project, web)
        self.env |= {
            "ANTHROPIC_BASE_URL": web.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.env["ENABLE_TOOL_SEARCH"] = "false"  # offers every tool at once, as a script can't search

    def wait_for_servers(self, sent):
        names = [each["name"] for each in sent["tools"]]
        if "WaitForMcpServers" not in names or any(name.startswith("mcp__") for name in names):
            return None
        return self.call(sent, f"wait_{len(self.web.requests)}", "WaitForMcpServers", {})

    def seen(self, sent, call):
        blocks = [
            block
            for message in sent["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        return next(_text(block["content"]) for block in blocks if block.get("tool_use_id") == call)

    def call(self, sent, call, tool, arguments):
        offered = [each["name"] for each in sent["tools"] if each["name"].rpartition("__")[2] == tool]
        assert offered, [each["name"] for each in sent["tools"]]
        block = {"type": "tool_use", "id": call, "name": offered[0], "input": {}}
        return self._message(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    def say(self, text):
        return self._message({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def _message(self, block, delta, reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{len(self.web.requests)}",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "content": [],
            "usage": usage,
        }
        return events(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        )


class Codex(Assistant):
    name, program, route = "codex", "codex", "/v1/responses"
    arguments = ("exec", "--strict-config", "--skip-git-repo-check", "--trust", "Go.")

    def __init__(self, project, web):
        super().__init__(project, web)
        project.write(
            project.home / ".codex/config.toml",
            f"""
            model = "scripted"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{plugins = false, apps = false}}
            model_providers.scripted = {{name = "scripted", base_url = "{web.url}/v1", wire_api = "responses"}}
            """,
        )
        # The user's leave to call the tools, as --allowedTools is in Claude Code. `flowtool install` adds the rest.
        # `required` has it wait for the server, which on a busy machine is not up by its first turn.
        project.write(
            ".codex/config.toml", '[mcp_servers.flowtool]\ndefault_tools_approval_mode = "approve"\nrequired = true\n'
        )

    def seen(self, sent, call):
        return next(_text(item["output"]) for item in sent["input"] if item.get("call_id") == call and "output" in item)

    def call(self, sent, call, tool, arguments):
        offered = [group["name"] for group in sent["tools"] for each in group.get("tools", ()) if each["name"] == tool]
        assert offered, [each.get("name") for each in sent["tools"]]
        item = {
            "type": "function_call",
            "call_id": call,
            "namespace": offered[0],
            "name": tool,
            "arguments": json.dumps(arguments),
        }
        return self._response(item)

    def say(self, text):
        return self._response(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        )

    def _response(self, item):
        response = {"id": f"resp_{len(self.web.requests)}"}
        return events(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        )
