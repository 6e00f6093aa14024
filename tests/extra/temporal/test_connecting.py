"""Reaching Temporal and the store, and failing to."""

import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.project import FLOWTOOL
from support.temporal import Relay

JOB = "steps: [{id: a, type: value, value: 1}]"


@pytest.fixture(params=["refuses", "is silent"])
def dead_address(request):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if request.param == "is silent":
            server.listen()
        yield f"127.0.0.1:{server.getsockname()[1]}"


def refusal(machine, *arguments):
    done = subprocess.run(
        [*FLOWTOOL, *arguments, "--json"], cwd=machine.dir, env=machine.env, capture_output=True, timeout=10
    )
    assert (done.returncode != 0, done.stderr) == (True, b"")
    return json.loads(done.stdout)["error"]


@pytest.mark.parametrize("part", ["temporal", "store"])
def test_what_cannot_be_reached_is_named_within_ten_seconds(team, dead_address, part):
    team.settings = {"address": dead_address} if part == "temporal" else {}
    machine = team.machine(**({"AWS_ENDPOINT_URL": f"http://{dead_address}"} if part == "store" else {}))
    machine.workflow("job", JOB)
    with ThreadPoolExecutor() as pool:
        for error in pool.map(lambda command: refusal(machine, *command), [("run", "job"), ("worker",)]):
            assert (error["code"], dead_address in error["message"]) == (f"{part}_unreachable", True)


def test_a_wrong_namespace_bucket_key_or_folder_is_named(team, tmp_path):
    def message(settings=None, artifacts="s3://flowtool", **env):
        team.settings, team.artifacts = settings or {}, artifacts
        return refusal(team.machine(**env), "worker")["message"]

    assert "nowhere" in message({"namespace": "nowhere"})
    assert "bucket does not exist" in message(artifacts="s3://no-such-bucket")
    assert "signature" in message(AWS_SECRET_ACCESS_KEY="not-the-right-one")
    assert "No such file" in message(artifacts=str(tmp_path / "unmounted"))
    assert "TEMPORAL_KEY" in message({"api_key": "${TEMPORAL_KEY}"})
    assert "gone.pem" in message({"tls": {"ca": "gone.pem"}})


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AWS_ENDPOINT_URL", "127.0.0.1:9", "AWS_ENDPOINT_URL must be a URL"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999", "out of range"),
        ("AWS_ACCESS_KEY_ID", "two\nlines", "AWS_ACCESS_KEY_ID must be"),
    ],
)
def test_a_setting_that_cannot_stand_in_a_request_is_named(team, name, value, words):
    assert words in team.machine(**{name: value}).call("workflow_status")["error"]["message"]


def tls_front(folder, address):
    """Asks its clients for a certificate."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    return Relay(address, context)


def test_it_connects_with_mutual_tls_and_an_api_key(team):
    team.worker()
    client = team.machine(TEMPORAL_KEY="an-api-key-for-tests")
    client.workflow("job", JOB)
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    leaf = "-addext subjectAltName=DNS:temporal.test -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key"
    for options in ("-subj /CN=ca -keyout ca.key -out ca.pem", f"-subj /CN=leaf -keyout key.pem -out cert.pem {leaf}"):
        subprocess.run(f"{new} {options}".split(), cwd=client.home, check=True, capture_output=True)
    with tls_front(client.home, team.address) as front:
        tls = {"ca": "ca.pem", "server_name": "temporal.test"}
        client.temporal |= {"address": front.address, "api_key": "${TEMPORAL_KEY}", "tls": tls}
        client.configure("")
        assert refusal(client, "run", "job")["code"] == "temporal_unreachable"
        tls |= {"cert": "cert.pem", "key": "key.pem"}
        client.configure("")
        assert client.cli_json("run", "job")["result"] == 1
