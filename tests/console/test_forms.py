ECHO = "steps: [{id: all, type: value, value: '${{ inputs }}'}]"


def test_the_form_gives_each_input_its_type(console):
    workflow = (
        "inputs: {code: string, id: integer, on: boolean, tags: array, size: {enum: [1, 2]}, note: {type: string, default: none}}\n"
        + ECHO
    )
    run = console.start(
        "typed", workflow, code="007", id="9007199254740993", on="false", tags='["a"]', size="2", note=""
    )
    assert console.result(run) == {
        "code": "007",
        "id": 9007199254740993,
        "on": False,
        "tags": ["a"],
        "size": 2,
        "note": "none",
    }
    refusal = console.post(
        "/workflows/typed/start", fields={"code": "", "id": "many", "on": "true", "tags": "[]", "size": "1"}
    )
    assert refusal["error"]["code"] == "bad_arguments"
    assert "id" in refusal["error"]["message"]


def test_an_optional_field_that_may_be_null_keeps_its_type(console):
    inputs = """inputs:
      code: {type: [string, 'null'], default: null}
      version: {anyOf: [{type: string}, {type: 'null'}], default: null}
      count: {type: [integer, 'null'], default: null}
    """.rstrip()
    run = console.start("nullable", f"{inputs}\n{ECHO}", code="12", version="1.10", count="")
    assert console.result(run) == {"code": "12", "version": "1.10", "count": None}


def test_a_field_of_an_answer_that_is_left_empty_takes_its_default(console):
    schema = "{type: object, properties: {team: {type: string, default: red}, size: {type: integer, default: 3}, note: {type: string}}}"
    run = console.start("defaults", f"steps: [{{id: who, type: ask, message: Who?, schema: {schema}}}]")
    console.answer(run, team="", size="0", note="")
    assert console.result(run) == {"team": "red", "size": 0}


def test_running_again_gives_the_inputs_that_were_left_alone_exactly(console):
    console.project.workflow("same", "inputs: {empty: {type: string, default: full}, ends: string, any: {}}\n" + ECHO)
    inputs = {"empty": "", "ends": "a\r\nb\rc", "any": "12"}
    again = f"/runs/{console.project.call('same', **inputs)['run']}/again"
    assert console.result(console.settled(console.post(again, fields=console.filled(again)))) == inputs
