import re

from playwright.sync_api import expect

from support.console import Console
from support.project import eventually

# It prints, then stands still until the test makes the file `go`.
HELD = "{id: work, type: script, run: 'echo under way; until [ -e go ]; do sleep 0.05; done; echo done'}"
ONE = "steps: [{id: one, type: value, value: 1}]\n"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def expect_step(page, step, status):
    expect(page.locator("flow-graph").get_by_label(re.compile(f"^{step} .*, {status}$"))).to_be_visible()


def expect_status(page, status):
    expect(page.locator("#run-status")).to_have_text(status)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("node => node.matches(':focus')"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


def test_a_run_is_started_watched_and_approved_by_keyboard_alone(page, project):
    project.workflow(
        "ship",
        f"inputs: {{to: string}}\nsteps: [{HELD}, {{id: ok, type: approval, message: 'Ship to ${{{{ inputs.to }}}}?'}}]",
    )
    press(page, link(page, "Workflows"))
    press(page, link(page, "ship"))
    tab_to(page, page.get_by_label("to", exact=True))
    page.keyboard.type("Lisbon\n")
    expect_step(page, "work", "running")
    expect(page.get_by_label("Live output")).to_have_text("under way")
    project.write("go", "")
    expect_step(page, "ok", "waiting")
    expect(page.get_by_role("heading", name="Ship to Lisbon?")).to_be_visible()
    press(page, button(page, "Approve"))
    expect_status(page, "Succeeded")
    press(page, page.locator("flow-graph a").first)
    expect(page.get_by_label("Output")).to_contain_text("done")
    press(page, link(page, "Query"))
    press(page, button(page, "Evaluate"))
    expect(page.get_by_label("Value")).to_contain_text('"under way",')


def test_a_typed_question_keeps_what_is_typed_while_other_waits_come(page, project):
    schema = "{type: object, required: [team, count], properties: {team: {enum: [red, blue]}, count: {type: integer, maximum: 9}, urgent: {type: boolean}}}"
    run = project.run(f"steps: [{{id: who, type: ask, message: Who?, schema: {schema}}}]")["run"]
    page.get_by_label("team").select_option("blue")
    page.get_by_label("urgent").select_option("No")
    page.get_by_label("count").fill("12")
    project.run("steps: [{id: ok, type: approval, message: Another?}]")
    expect(page.get_by_role("heading", name="Another?")).to_be_visible()
    expect(page.get_by_label("count")).to_be_focused()
    button(page, "Send").click()
    expect(page.get_by_role("alert").first).to_contain_text("count")
    page.get_by_label("count").fill("7")
    button(page, "Send").click()
    expect(page.get_by_role("heading", name="Who?")).to_be_hidden()
    assert project.call("workflow_status", run=run, wait=30)["result"] == {"team": "blue", "count": 7, "urgent": False}


def test_a_failure_is_retried_run_again_and_cancelled(page, console, project):
    run = project.run(
        f"steps: [{{id: once, type: script, run: echo x >> log}}, {{id: need, type: script, run: cat needed}}, {HELD}]"
    )["run"]
    page.goto(f"{console.url}/runs/{run}")
    expect(page.locator("#panel")).to_contain_text("No such file")
    project.write("needed", "here")
    button(page, "Retry").click()
    expect_step(page, "work", "running")
    button(page, "Cancel run").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel run").click()
    expect_status(page, "Cancelled")
    link(page, "Run again").click()
    button(page, "Start run").click()
    expect(page.locator("#timeline")).to_contain_text("reused")
    assert project.read("log") == "x\n"
    project.write("go", "")


def test_a_run_of_another_process_appears_and_moves_in_every_tab_without_a_reload(page, console, project):
    project.workflow("outside", f"steps: [{HELD}, {{id: after, type: value, value: 1}}]")
    tabs = [page.context.new_page() for _ in range(7)]  # more than a browser has connections for
    for tab in tabs:
        tab.goto(f"{console.url}/runs")
        expect(tab.get_by_text("No runs yet")).to_be_visible()
    page.close()  # the one that listened for all
    last = tabs[-1]
    last.evaluate("window.neverReloaded = true")
    with project.connect() as session:
        call = session.start_call("outside")
        link(last, "outside").click()
        expect(last.get_by_label("Live output")).to_have_text("under way")
        expect_step(last, "after", "pending")
        project.write("go", "")
        expect_step(last, "after", "succeeded")
        assert call.result(30)["status"] == "succeeded"
    assert last.evaluate("window.neverReloaded")


def test_a_broken_workflow_is_repaired_edited_and_saved(page, console, project):
    project.workflow(
        "broken", "# Says hello.\nsteps:\n  - id: hello\n    type: value\n    timout: 5s # plenty\n    value: 1\n"
    )
    page.goto(f"{console.url}/workflows/broken")
    link(page, "Edit").click()
    expect(page.locator(".cm-lintRange-error")).to_have_text("timout")
    press(page, page.get_by_label("Workflow text"))
    page.keyboard.press("Control+z")
    page.keyboard.press("Escape")
    press(page, button(page, "Repair line 5"))
    expect(page.locator("#verdict")).to_have_text("No issues")
    page.keyboard.press("Control+End")
    page.keyboard.insert_text("  - {id: added, type: value, value: 2}\n")
    expect(page.locator("flow-graph")).to_contain_text("added")
    link(page, "Runs").click()
    button(page, "Go back").click()
    button(page, "Save").click()
    expect(page.locator("#saved")).to_have_text("Saved")
    assert "    timeout: 5s # plenty\n" in project.read("workflows/broken.yaml")
    assert project.call("broken")["result"] == 2


def test_a_new_workflow_is_saved_and_a_change_on_disk_is_shown_not_overwritten(page, console, project):
    page.goto(f"{console.url}/new")
    link(page, "Start from scratch").click()
    page.get_by_label("Name").fill("hello")
    page.keyboard.press("Control+s")
    expect(page).to_have_url(f"{console.url}/workflows/hello/edit")
    theirs = project.read("workflows/hello.yaml") + "# theirs\n"
    expect(page.locator("#saved")).to_have_text("Saved")
    page.get_by_label("Workflow text").press_sequentially("# mine\n")
    project.workflow("hello", theirs)
    button(page, "Save").click()
    expect(page.get_by_label("Changes")).to_contain_text("-# theirs")
    assert project.read("workflows/hello.yaml") == theirs
    button(page, "Drop mine and load the file").click()
    expect(page.get_by_label("Workflow text")).to_contain_text("# theirs")
    link(page, "hello").click()
    button(page, "Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No workflows yet")).to_be_visible()


def test_markup_in_any_text_shows_as_text_and_downloads_as_a_file(page, console, project):
    markup = "</pre><img src=x id=planted><script>document.title=1</script>"
    text = f"description: '{markup}'\nsteps: [{{id: say, title: '{markup}', type: script, run: [echo, '{markup}']}}, {{id: ok, type: approval, message: '{markup}', details: '{markup}'}}]"
    run = console.start("markup", text)
    for path in ("/", "/workflows", "/workflows/markup", "/workflows/markup/edit", f"/runs/{run}?step=say"):
        page.goto(console.url + path)
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("#planted, main script").count() == 0
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_text() == markup + "\n"


def test_a_wait_and_a_failure_each_give_one_notification(stranger, console):
    stranger.context.add_init_script(
        "window.told = []; window.Notification = class { static permission = 'granted'; constructor(title, {body}) { told.push([title, body]) } }"
    )
    with stranger.expect_response("**/events"):
        stranger.goto(f"{console.url}/#token={console.token}")
    console.start("asks", "steps: [{id: ok, type: approval, message: May I?}]")
    console.start("fails", "steps: [{id: no, type: stop, error: It broke}]")
    assert eventually(lambda: stranger.evaluate("told.length > 1 && told")) == [
        ["asks needs an answer", "May I?"],
        ["fails failed", "It broke"],
    ]


def test_signing_in_takes_the_token_and_leaves_it_nowhere_in_the_browser(stranger, console, project):
    stranger.goto(f"{console.url}/runs")
    stranger.get_by_label("Token").fill("wrong")
    stranger.keyboard.press("Enter")
    expect(stranger.get_by_role("alert")).to_contain_text("not the token")
    stranger.goto(f"{console.url}/runs#token={console.token}")
    expect(stranger.get_by_text("No runs yet")).to_be_visible()
    assert stranger.url == f"{console.url}/runs"
    assert stranger.context.cookies() == []
    assert console.token not in str(stranger.context.storage_state())


def test_a_page_says_when_its_console_has_stopped(stranger, project):
    console = Console(project, token="")
    with stranger.expect_response("**/events"):
        stranger.goto(console.link)
    console.stop()
    expect(stranger.get_by_text("Reconnecting…")).to_be_visible()


def test_unsaved_text_outlives_a_killed_console(stranger, project):
    project.workflow("draft", ONE)
    first = Console(project)
    stranger.goto(f"{first.url}/workflows/draft/edit#token={first.token}")
    expect(stranger.locator("#verdict")).to_have_text("No issues")
    first.process.kill()
    first.process.wait()
    stranger.get_by_label("Workflow text").press_sequentially("# mine\n")
    expect(stranger.locator("#verdict")).to_have_text("Not checked")
    second = Console(project, port=first.url.rpartition(":")[2])
    button(stranger, "Save").click()
    expect(stranger.get_by_role("alert")).to_contain_text("in another tab")
    tab = stranger.context.new_page()
    tab.goto(f"{second.url}/#token={second.token}")
    expect(tab.get_by_role("heading", name="Inbox")).to_be_visible()
    button(stranger, "Save").click()
    expect(stranger.locator("#verdict")).to_have_text("No issues")
    assert project.read("workflows/draft.yaml") == "# mine\n" + ONE
    second.stop()


def test_a_double_click_does_not_also_approve_the_wait_that_moves_up(page, project):
    runs = [project.run("steps: [{id: ok, type: approval, message: Go on?}]")["run"] for _ in range(2)]
    expect(button(page, "Approve")).to_have_count(2)
    button(page, "Approve").first.click()
    expect(button(page, "Approve")).to_have_count(1)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(button(page, "Approve")).to_be_focused()
    button(page, "Reject").click()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert [project.call("workflow_status", run=run, wait=30)["status"] for run in runs] == ["succeeded", "failed"]


def test_an_untouched_editor_follows_its_file_and_saves_wherever_the_focus_is(page, console, project):
    project.workflow("shared", ONE)
    page.goto(f"{console.url}/workflows/shared/edit")
    expect(page.locator("#verdict")).to_have_text("No issues")
    project.workflow("shared", "# theirs\n" + ONE)
    expect(page.get_by_label("Workflow text")).to_contain_text("# theirs")
    page.get_by_label("Workflow text").press("Control+End")
    page.keyboard.type("# mine")
    link(page, "Runs").focus()
    page.keyboard.press("Control+s")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert project.read("workflows/shared.yaml") == f"# theirs\n{ONE}# mine"


def test_going_back_returns_to_the_same_place(page, console):
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto(f"{console.url}/new")
    button(page, "Use todos").click()
    expect(page.get_by_label("Workflow text")).to_be_visible()
    page.go_back()
    expect(link(page, "Edit your todos")).to_be_in_viewport()
