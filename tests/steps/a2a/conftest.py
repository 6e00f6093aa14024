"""Real a2a-sdk servers on loopback."""

import asyncio
import json
import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from support.web import Web

CARD = "/.well-known/agent-card.json"


class Job(TaskUpdater):
    """One message to the agent, and the means to act on its task."""

    def __init__(self, context, queue):
        super().__init__(queue, context.task_id, context.context_id)
        self.message = context.message
        self.text = context.get_user_input()
        self.is_new = context.current_task is None

    async def open(self):
        if self.is_new:
            await self.event_queue.enqueue_event(new_task_from_user_message(self.message))
        await self.start_work()

    async def finish(self, text):
        await self.add_artifact([Part(text=text)])
        await self.complete()

    def say(self, text):
        return self.new_agent_message([Part(text=text)])


class Agent(AgentExecutor):
    def __init__(self, behave, binding="JSONRPC", version="1.0"):
        self.behave = behave
        self.jobs, self.cancelled, self.requests = [], [], []
        self.go = threading.Event()
        self.gate = lambda request: None
        """May give a status to answer with, in place of the agent."""
        self.holds_replies = False
        """The agent gets each message, but its reply is held back until `go`."""
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.endpoint = self.url + ("/rpc" if binding == "JSONRPC" else "/rest")
        self._app = self._build(binding, version)
        config = uvicorn.Config(self._serve, interface="asgi3", lifespan="off", ws="none", log_config=None)
        self._server = uvicorn.Server(config)

    def workflow(self, result="steps.it.text", **keys):
        step = {"id": "it", "type": "a2a", "url": self.url, "message": "hello", **keys}
        return json.dumps({"steps": [step], "result": f"${{{{ {result} }}}}"})

    @property
    def polls(self):
        return [each for each in self.requests if b"GetTask" in each["body"] or b"tasks/get" in each["body"]]

    async def until_go(self):
        while not self.go.is_set():
            await asyncio.sleep(0.005)

    async def execute(self, context, event_queue):
        self.jobs.append(job := Job(context, event_queue))
        await self.behave(job, self)

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await Job(context, event_queue).cancel()

    def __enter__(self):
        threading.Thread(target=self._server.run, args=([self._socket],), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go.set()
        self._server.should_exit = self._server.force_exit = True

    def _build(self, binding, version):
        interface = AgentInterface(url=self.endpoint, protocol_binding=binding, protocol_version=version)
        about = {"name": "Clerk", "description": "Does as the test says.", "version": "1"}
        card = AgentCard(**about, supported_interfaces=[interface], capabilities=AgentCapabilities(streaming=True))
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        is_old = version == "0.3"
        old = {**about, "url": self.endpoint, "preferredTransport": binding, "protocolVersion": "0.3.0", "skills": []}
        return Starlette(
            routes=[
                *([Route(CARD, lambda _: JSONResponse(old))] if is_old else create_agent_card_routes(card)),
                *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=is_old),
                *create_rest_routes(handler, enable_v0_3_compat=is_old, path_prefix="/rest"),
            ]
        )

    async def _serve(self, scope, receive, send):
        body, more = b"", True
        while more:
            event = await receive()
            body, more = body + event.get("body", b""), event.get("more_body")
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        request = {"path": scope["path"], "query": scope["query_string"].decode(), "headers": headers, "body": body}
        self.requests.append(request)

        async def replay():
            return {"type": "http.request", "body": body}

        async def reply(event):
            if self.holds_replies and b"messageId" in body:
                await self.until_go()
            await send(event)

        status = self.gate(request)
        await (Response("no", status) if status else self._app)(scope, replay, reply)


async def echo(job, agent):
    await job.open()
    await job.finish(f"got {job.text}")


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda behave=echo, kind=(): stack.enter_context(Agent(behave, *kind))


@pytest.fixture(params=["JSONRPC 1.0", "HTTP+JSON 1.0", "JSONRPC 0.3", "HTTP+JSON 0.3"])
def kind(request):
    return request.param.split()


@pytest.fixture
def web():
    with Web() as server:
        yield server
