"""Every page, empty and full, light and dark, wide and narrow. CONSOLE_PICTURES=DIR keeps a picture of each."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.models import Scripted
from support.project import REPOSITORY, eventually

RELEASE = """
    description: Test and build a release, and publish it once a person approves.
    inputs:
      version: {type: string, description: The version to publish}
      channel: {enum: [stable, beta], default: stable}
      shards: {type: integer, default: 6, minimum: 1, description: How many parts to split the tests into}
      announce: {type: boolean, default: true}
    steps:
      - id: checkout
        type: script
        run: sleep 0.3; seq 40000
      - id: lint
        type: script
        needs: [checkout]
        run: sleep 0.5; echo All checks passed
      - id: test
        type: script
        needs: [checkout]
        idempotent: true
        for_each: lists.range(inputs.shards)
        run: sleep 0.3; seq 60000
      - id: build
        type: script
        needs: [lint, test]
        args: ["${{ inputs.version }}"]
        parse: json
        run: |
          sleep 0.6
          [ "$1" != 2.3.1 ] || { echo "error: version $1 is already in the index" >&2; exit 1; }
          printf '{"version": "%s", "files": [{"name": "shop-%s.tar.gz", "bytes": 482113}, {"name": "shop-%s-py3-none-any.whl", "bytes": 391870}]}' "$1" "$1" "$1"
      - id: approve
        type: approval
        message: Publish ${{ inputs.version }} to the ${{ inputs.channel }} channel?
        details: ${{ steps.build.data.files }}
      - id: publish
        type: script
        run: sleep 0.4; echo Uploaded 2 files
    result:
      published: ${{ inputs.version }}
"""
TRIAGE = """
    description: Ask who should take a ticket, and route it.
    steps:
      - id: owner
        type: ask
        message: Who should take ticket 4182, "Checkout times out"?
        timeout: 2h
        schema:
          type: object
          required: [team, priority]
          properties: {team: {enum: [payments, platform]}, priority: {type: integer, minimum: 1, maximum: 4}, note: {type: string}}
      - id: route
        type: branch
        cases:
          - when: steps.owner.data.priority == 1
            steps: [{id: page, type: value, value: paged}]
        otherwise: [{id: queue, type: value, value: queued}]
"""
BROKEN = """
    description: Count the lines of a file.
    inputs:
      file: string
    steps:
      - id: count # the shell does the work
        type: script
        timout: 30s
        run: wc -l ${{ inputs.file }}
    result: ${{ steps.cont.text }}
"""
SUMMARY = """
    description: Sum up a ticket in one line.
    steps:
      - id: ticket
        type: value
        value: Checkout times out after 30 seconds when a basket holds more than 50 items.
      - id: summary
        type: model
        prompt: "Sum this up in at most 30 characters: ${{ steps.ticket.data }}"
        verify: {check: size(steps.summary.text) <= 30, attempts: 1}
"""
LONG_WORDS = f"""
    description: See https://example.com/{"a_long_address" * 12}
    inputs:
      {"a_long_name_" * 5}: {{type: string, description: "See https://example.com/{"a_long_address" * 12}"}}
    steps: [{{id: one, type: value, value: 1}}]
"""
COUNT = "description: Count the open orders.\nsteps:\n  - id: count\n    type: script\n    run: [echo, '%s']\n"


def look(page, console, name, path=None):
    """Gives axe's serious faults, and whether the page is wider than the screen."""
    faults = []
    for number, (scheme, width) in enumerate(product(("light", "dark"), (1360, 390))):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 860})
        if number == 0:
            page.goto(console.url + (path or "/"))
            expect(page.locator("main")).to_be_visible()
            page.locator("#verdict:empty").wait_for(state="detached")
            page.evaluate(Path(os.environ["FLOWTOOL_TEST_PARTS"], "axe/node_modules/axe-core/axe.min.js").read_text())
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))")
        if folder := os.environ.get("CONSOLE_PICTURES"):
            page.screenshot(path=f"{folder}/{name}-{scheme}-{width}.png", full_page=True)
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((name, scheme, width, "wider than the screen"))
        for fault in page.evaluate("axe.run({preload: false, resultTypes: ['violations']}).then(r => r.violations)"):
            if fault["impact"] in ("serious", "critical"):
                faults.append((name, scheme, width, fault["id"], fault["nodes"][0]["html"][:200]))
    return faults


def test_the_sign_in_page_has_no_serious_fault(stranger, console):
    assert look(stranger, console, "sign-in") == []


def test_empty_pages_have_no_serious_fault(page, console):
    pages = {"inbox": "/", "runs": "/runs", "workflows": "/workflows", "schedules": "/schedules", "new": "/new"}
    pages |= {"editor": "/new/blank", "missing": "/runs/nothing"}
    assert [fault for name, path in pages.items() for fault in look(page, console, f"empty-{name}", path)] == []


@pytest.fixture
def full(project, console):
    """The pages of a project in use."""
    project.workflow("release", RELEASE)
    project.workflow("long_words", LONG_WORDS)
    project.workflow("line_count", BROKEN)
    shutil.copy(REPOSITORY / "workflows/deploy.yaml", project.dir / "workflows")
    first = console.post("/workflows/open_orders/save", text=COUNT % 3)["version"]
    second = console.post("/workflows/open_orders/save", text=COUNT % 4, base=first)["version"]
    console.post("/workflows/open_orders/schedule", cron="* * * * * *", check="result == '0'", max_runs="2")
    console.post("/workflows/release/schedule", id="nightly", cron="0 3 * * *", fields={"version": "nightly"})
    done = console.start("release", version="2.3.0")
    console.answer(done, approved="true")
    failed = console.start("release", version="2.3.1")
    waiting = console.start("release", version="2.4.0")
    asking = console.start("triage", TRIAGE)
    project.call("workflow_compose", definition=COUNT % 5, name="open_orders", base=second)
    with Scripted() as model:
        model.says("Checkout times out for baskets of over 50 items.")
        project.configure(json.dumps({"models": {"default": model.entry(price={"input": 2, "output": 10})}}))
        review = console.start("summary", SUMMARY)
    eventually(lambda: "Paused" in console.text("/schedules/open_orders"))
    return {
        "inbox": "/",
        "runs": "/runs",
        "run": f"/runs/{done}?step=build",
        "run-failed": f"/runs/{failed}",
        "run-waiting": f"/runs/{waiting}?step=test&tab=steps",
        "run-asking": f"/runs/{asking}",
        "run-review": f"/runs/{review}?step=summary&tab=transcript",
        "query": f"/runs/{done}?step=build&tab=query&expr=steps.build.data.files.map(f, f.name)",
        "wait": f"/runs/{waiting}/wait?key={console.keys(waiting)[0].replace('#', '%23')}",
        "again": f"/runs/{failed}/again",
        "workflows": "/workflows",
        "workflow": "/workflows/release",
        "workflow-blocks": "/workflows/deploy",
        "workflow-broken": "/workflows/line_count",
        "workflow-long": "/workflows/long_words",
        "version": f"/workflows/open_orders/versions/{first}",
        "editor": "/workflows/deploy/edit",
        "editor-broken": "/workflows/line_count/edit",
        "schedules": "/schedules",
        "schedule": "/schedules/open_orders",
        "schedule-form": "/workflows/release/schedule",
    }


def test_full_pages_have_no_serious_fault(page, console, full):
    assert [fault for name, path in full.items() for fault in look(page, console, name, path)] == []
