import json

import pytest
from a2a.types import Part

from support.people import consent
from support.web import Reply

CARD = "/.well-known/agent-card.json"
TOKEN = "${{ secrets.AGENT_TOKEN }}"


def card(url, binding="JSONRPC", version="1.0"):
    return Reply({"supportedInterfaces": [{"url": url, "protocolBinding": binding, "protocolVersion": version}]})


def by_name(url):
    return url.replace("127.0.0.1", "localhost")


@pytest.fixture(autouse=True)
def secret(project):
    project.env["AGENT_TOKEN"] = "a-secret-token"


def test_credentials_go_with_every_request_and_show_nowhere(project, serve):
    agent = serve()
    workflow = agent.workflow(message=TOKEN, auth={"bearer": TOKEN}, headers={"X-Team": "blue"})
    reply = project.run(workflow)
    assert reply["status"] == "succeeded"
    assert "a-secret-token" not in json.dumps([reply, project.receipts(reply["run"])])
    assert agent.jobs[0].text == "a-secret-token"
    sent = {(each["headers"]["authorization"], each["headers"]["x-team"]) for each in agent.requests}
    assert sent == {("Bearer a-secret-token", "blue")}


def test_a_refused_oauth_token_is_renewed_without_a_second_task(project, serve, web):
    web.on("/token", Reply({"access_token": "first-token"}), Reply({"access_token": "second-token"}))
    agent = serve()
    agent.gate = lambda request: request["body"] and "first" in request["headers"]["authorization"] and 401
    auth = {"oauth2": {"token_url": f"{web.url}/token", "client_id": "me", "client_secret": TOKEN}}
    assert project.result(agent.workflow(auth=auth)) == "got hello"
    assert (len(agent.jobs), len(web.requests)) == (1, 2)


def test_an_endpoint_at_another_origin_gets_no_credentials(project, serve, web):
    agent = serve()
    web.on("/cards/clerk.json", card(agent.endpoint))
    auth = {"api_key": {"query": "key", "value": TOKEN}}
    workflow = agent.workflow(url=f"{web.url}/cards/clerk.json", auth=auth, headers={"X-Key": TOKEN})
    assert project.result(workflow) == "got hello"
    assert web.requests[0].query == {"key": ["a-secret-token"]}
    assert "a-secret-token" not in repr(agent.requests)
    agent.gate = lambda request: 401
    assert f"auth and headers go only to {web.url}" in project.error(workflow)["message"]


def test_the_hosts_card_serves_for_its_endpoint_but_not_for_another_path(project, serve):
    agent = serve()
    assert project.result(agent.workflow(url=agent.endpoint)) == "got hello"
    error = project.error(agent.workflow(url=f"{agent.url}/other/agent"))
    assert (error["code"], len(agent.jobs)) == ("bad_agent_card", 1)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(status=404), "url must be the agent's base URL"),
        (Reply(b"<html>"), "not an agent card"),
        (Reply([1]), "not an agent card"),
        (Reply({}), "offers no interface"),
        (card("127.0.0.1:1", "GRPC"), "offers GRPC 1.0"),
        (card("/rpc", version="0.2.5"), "offers JSONRPC 0.2.5"),
    ],
)
def test_a_card_that_cannot_be_used_is_explained(project, serve, web, reply, words):
    web.on(CARD, reply)
    error = project.error(f"steps: [{{id: a, type: a2a, url: '{web.url}', message: hi}}]")
    assert error["code"] == "bad_agent_card"
    assert words in error["message"]


def composed(project, workflow):
    draft = project.call("workflow_compose", definition={"description": "Ask.", **json.loads(workflow)})
    return draft, project.call("workflow_start", draft=draft["draft"])


def test_a_composed_workflow_needs_consent_for_the_agent_and_its_secret(project, serve):
    agent = serve()
    draft, waiting = composed(project, agent.workflow(auth={"bearer": TOKEN}))
    assert (draft["powers"], agent.requests) == (["http:127.0.0.1", "secret:AGENT_TOKEN@127.0.0.1"], [])
    reply, shown = consent(project, waiting)
    assert reply["result"] == "got hello"
    assert f"{agent.url}: hello" in shown


def test_a_card_cannot_lead_a_composed_workflow_to_another_host(project, serve, web):
    project.configure("policy: {grant: ['http:127.0.0.1']}")
    agent = serve()
    web.on(CARD, card(by_name(agent.endpoint)))
    assert composed(project, agent.workflow(url=web.url))[1]["error"]["code"] == "not_granted"
    assert agent.requests == []


def test_a_file_at_a_denied_host_is_not_fetched(project, serve, web):
    async def link(job, agent):
        await job.open()
        await job.add_artifact([Part(url=by_name(web.url))])
        await job.complete()

    project.configure("policy: {deny: ['http:localhost']}")
    assert (project.error(serve(link).workflow())["code"], web.requests) == ("denied", [])
