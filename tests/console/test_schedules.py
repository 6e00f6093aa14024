def test_a_schedule_is_set_paused_resumed_and_closed(console):
    console.project.workflow("yearly", "inputs: {n: integer}\nsteps: [{id: n, type: value, value: '${{ inputs.n }}'}]")
    assert console.post("/workflows/yearly/schedule", cron="often", fields={"n": "1"})["error"]["code"] == "bad_cron"
    console.post("/workflows/yearly/schedule", cron="0 0 1 1 *", check="result == 2", fields={"n": "1"})
    assert "result == 2" in console.text("/schedules/yearly")
    for action, status in (("pause", "Paused"), ("resume", "Active"), ("close", "Closed")):
        console.post(f"/schedules/yearly/{action}")
        assert f"{status} yearly" in console.text("/workflows/yearly")


def test_the_form_of_a_schedule_offers_what_the_files_own_has(console):
    console.project.workflow(
        "own",
        "inputs: {n: integer}\nschedule: {cron: 0 0 2 1 *, inputs: {n: 4}}\nsteps: [{id: n, type: value, value: '${{ inputs.n }}'}]",
    )
    page = console.get("/workflows/own/schedule").text
    assert 'placeholder="0 0 2 1 *"' in page
    assert 'placeholder="4"' in page
    assert " required" not in page
    console.post("/workflows/own/schedule", fields={"n": ""})
    assert 'Inputs { "n": 4 }' in console.text("/schedules/own")
