"""A password that is also an ordinary word is masked in data, and changes no answer."""

import json
from datetime import datetime

import pytest


@pytest.fixture(autouse=True)
def password(project):
    project.env["DB_PASSWORD"] = "postgres"
    project.write("names.json", json.dumps(["shop", "postgres", "billing", "scratch"]))


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("inputs.postgres_host", "db"),
        ("steps.postgres_dump.data.postgres.port", 5432),
        ("steps.postgres_dump.data['postgres'].port", 5432),
        ("has(steps.postgres_dump.data.postgres)", True),
        ("default(steps.postgres_dump.data.postgres.port, 0)", 5432),
        ("size(steps.postgres_dump.data.rows.filter(r, r.engine == 'postgres'))", 1),
        ("steps.postgres_dump.data.rows.map(r, r.engine.matches('^postgres$'))", [True, False]),
        ("steps.postgres_dump.data.rows.map(r, r.engine.upperAscii())", ["***", "MYSQL"]),
    ],
)
def test_a_name_or_a_text_in_an_expression_still_finds_it(project, expression, value):
    reply = project.run(
        """
        inputs: {postgres_host: string}
        steps:
          - id: postgres_dump
            type: value
            value: {postgres: {port: 5432}, rows: [{engine: postgres}, {engine: mysql}]}
        result: |
          ${{ EXPRESSION }}
        """.replace("EXPRESSION", expression),
        postgres_host="db",
    )
    assert reply["result"] == value
    assert project.call("workflow_read", run=reply["run"], expr=expression)["value"] == value


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("size(NAMES.filter(n, n.startsWith('p')))", 1),
        ("NAMES.sort()", ["billing", "***", "scratch", "shop"]),
        ("NAMES.sort().join(', ')", "billing, ***, scratch, shop"),
        ("NAMES.sort()[0]", "billing"),
        ("NAMES.sort().map(n, n.upperAscii())", ["BILLING", "***", "SCRATCH", "SHOP"]),
        ("{'n': size(NAMES.filter(n, n.startsWith('p'))), 'last': NAMES[1].upperAscii()}", {"n": 1, "last": "***"}),
        ("NAMES.sort()[1].upperAscii()", "***"),
    ],
)
def test_results_messages_and_state_have_the_order_and_counts_that_steps_get(project, expression, value):
    filled = "${{ " + expression.replace("NAMES", "steps.names.data") + " }}"
    steps = [
        {"id": "names", "type": "read_file", "path": "names.json"},
        {"id": "made", "type": "value", "value": filled},
        {"id": "keep", "type": "remember", "values": {"kept": filled}},
        {"id": "q", "type": "ask", "message": f"Is it {filled}"},
    ]
    project.workflow("job", json.dumps({"steps": steps, "result": [filled, "${{ steps.made.data }}"]}))
    waiting = project.call("job")
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    assert waiting["waiting"][0]["message"] == f"Is it {text}"
    assert project.call("workflow_answer", run=waiting["run"], answer="yes")["result"] == [value, value]
    assert project.cli_json("state", "job")["state"] == {"kept": value}


@pytest.mark.parametrize(
    ("items", "shown"),
    [
        ("for_each: steps.names.data.sort()", ["billing", "***", "scratch", "shop"]),
        ("for_each: 'steps.names.data.filter(n, size(n) > 4)'", ["***", "billing", "scratch"]),
        ("for_each: 'steps.names.data.sort().map(n, n.upperAscii())'", ["BILLING", "***", "SCRATCH", "SHOP"]),
        ("for_each: steps.names.data.sort(), when: 'item.charAt(3) == \"t\"'", ["***"]),
    ],
)
def test_a_wait_shows_the_item_that_will_be_acted_on(project, items, shown):
    reply = project.run(
        f"""
        steps:
          - {{id: names, type: read_file, path: names.json}}
          - {{id: ok, type: approval, message: "${{{{ item }}}}", {items}}}
        """
    )
    assert [wait["message"] for wait in reply["waiting"]] == shown


def test_the_time_is_not_taken_for_a_piece_of_it(project):
    result = project.result(
        "steps: [{id: names, type: read_file, path: names.json}]\nresult: ${{ [now(), steps.names.data.sort()[0]] }}"
    )
    assert (datetime.fromisoformat(result[0]).tzname(), result[1]) == ("UTC", "billing")
