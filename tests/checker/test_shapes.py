"""Names and types in expressions, as far as schemas tell."""

import pytest

from support.checking import check

CHILDREN = {
    "child": "inputs: {count: integer}\nsteps: [{id: a, type: value, value: 1}]\nresult: {total: '${{ inputs.count }}'}"
}
START = """\
inputs:
  name: string
  size: {enum: [small, large]}
  any: {}
  rows: {type: array, items: {$ref: "#/$defs/row"}, $defs: {row: {properties: {title: string}, additionalProperties: false}}}
steps:
  - {id: sh, type: script, run: date}
  - {id: csv, type: script, run: date, parse: csv}
  - {id: open, type: script, run: date, output_schema: {type: object, properties: {count: integer}}}
  - {id: may, type: http, url: "http://a", on_error: continue, output_schema: {type: array}}
  - {id: v, type: value, value: {n: 1, list: [{a: 1}, {b: x}], none: null}}
  - {id: each, type: script, for_each: inputs.rows, run: [echo, "${{ item.title }}"]}
  - {id: kid, type: workflow, workflow: child, inputs: {count: 1}}
  - {id: q, type: ask, message: m, schema: boolean}
  - {id: files, type: list_files, glob: "*"}
  - {id: grp, type: group, steps: [{id: inner, type: script, run: date}]}
"""


def issues_in(step):
    issues = check(f"{START}  - {{id: x, {step}}}", CHILDREN)
    assert all(issue.line == 17 for issue in issues)
    return issues


def issues_of(expression):
    return issues_in(f'type: value, value: "${{{{ {expression} }}}}"')


@pytest.mark.parametrize(
    ("expression", "code", "said"),
    [
        ("inputs.rows[0].name", "unknown_field", "There are: title"),
        ("inputs.rows.filter(r, true).map(r, r.titel)", "unknown_field", "Did you mean `title`?"),
        ("inputs.rows.groupBy(r, r.title).values()[0].first().id", "unknown_field", "There are: title"),
        ("steps.v.data.m", "unknown_field", "There are: n, list, none"),
        ("steps.v.data.list[0].c", "unknown_field", "There are: a, b"),
        ("steps.kid.data.sum", "unknown_field", "There are: total"),
        ("steps.each.exit_code", "unknown_field", "`data` lists the outputs"),
        ("steps.each.data[0].title", "wrong_type", "is text"),
        ("steps.sh.text.count", "wrong_type", "write size(x)"),
        ("inputs.rows.title", "wrong_type", "map(x, …)"),
        ("steps.csv.data[0].price * 2", "wrong_type", "int(), double()"),
        ("steps.csv.data.sortBy(r, -r.price)", "wrong_type", "int() or double()"),
        ("steps.csv.data.map(r, r.price).sum()", "wrong_type", "int() or double()"),
        ("default(steps.sh.lines[-1], '')", "wrong_type", "last()"),
        ("steps.csv.data.sort(r, r.price)", "unknown_function", "sortBy(x, key)"),
        ("inputs.any.map(k, v, k)", "unknown_name", "transformList"),
        ("'n: ' + steps.sh.exit_code", "wrong_type", "string()"),
        ("steps.sh.text > 3", "wrong_type", "`steps.sh.text` is text"),
        ("steps.sh.text.map(l, l)", "wrong_type", "goes through a list or a map"),
        ("steps.files.data.startsWith('a')", "wrong_type", "which is a list"),
        ("'a' in inputs.name", "wrong_type", "text.contains(part)"),
        ("steps.sh.text == 0", "never_equal", "convert one"),
        ("steps.q.data == 'yes'", "never_equal", "is true or false"),
        ("inputs.size in ['small', 'medium']", "never_equal", "It is one of: small, large"),
        ("1 in steps.sh.lines", "never_equal", "each item"),
        ("inputs.name ? 1 : 2", "not_a_condition", "x != ''"),
    ],
)
def test_an_expression_that_can_never_work_is_an_issue(expression, code, said):
    [issue] = issues_of(expression)
    assert (issue.code, issue.warning) == (code, False)
    assert said in issue.message


@pytest.mark.parametrize(
    "expression",
    [
        "default(steps.v.data.m.deeper, 1) + 1",
        "has(steps.v.data.m) ? steps.v.data.m : 0",
        "'m' in steps.v.data && steps.v.data.m > 1",
        "steps.sh.data.anything[0].at.all",
        "steps.grp.data.anything",
        "steps.may.data.message",
        "steps.v.data.n == 2 || steps.v.data.none == 'a' || steps.v.data.n == null",
        "inputs.any.a + inputs.any[1] * 2",
        "(steps.q.data ? 'a' : [1]).size()",
        "(steps.v.data.list + [{'c': 1}]).map(x, x.c)",
        "merge(steps.v.data, {'m': 1}).m",
        "type(inputs.name) == list ? inputs.name.join(',') : inputs.name",
        "now() - timestamp(inputs.name) > duration('1h')",
        "(now() + duration('1h')).getHours() > 1.5",
        "steps.v.data.map(key, key + 'a')",
        "steps.v.data.transformList(key, value, value)[1][0]",
        "inputs.rows.transformList(i, row, i + size(row.title))",
        "[].map(x, x.a + 1)",
        "inputs.rows.map(inputs, inputs.title)",
        "inputs.rows.map(steps, steps.title + 'a')",
        "steps['s' + 'h'].text",
        "(true ? steps.sh : steps.may).status",
        "inputs.name.truncate(3).reverse() + 'a'",
        "-duration('1h') < duration(inputs.name)",
        "bytes(inputs.name) + b'a'",
    ],
)
def test_an_expression_that_may_work_is_left_alone(expression):
    assert issues_of(expression) == []


@pytest.mark.parametrize("field", ["total", "mount"])
def test_a_field_that_an_open_schema_does_not_list_gets_a_warning(field):
    [issue] = issues_of(f"steps.open.data.{field}")
    assert (issue.code, issue.warning, issue.repair) == ("unknown_field", True, None)
    assert "There are: count" in issue.message


@pytest.mark.parametrize(
    ("step", "code", "path"),
    [
        ("type: stop, when: steps.sh.lines", "not_a_condition", "when"),
        ("type: stop, when: steps.sh", "not_a_condition", "when"),
        ("type: script, run: date, verify: {check: steps.x.exit_code}", "not_a_condition", "check"),
        ("type: loop, until: index, steps: [{id: y, type: value, value: 1}]", "not_a_condition", "until"),
        ("type: value, value: 1, for_each: steps.sh.text", "not_a_list", "for_each"),
        ("type: value, value: 1, for_each: steps.v.data", "not_a_list", "for_each"),
        ("type: value, for_each: [{a: 1}], as: row, value: '${{ row.b }}'", "unknown_field", "value"),
        ("type: workflow, workflow: child, inputs: {cuont: 1}", "unknown_input", "cuont"),
        ("type: script, run: date, parse: {format: json, separator: ';'}", "bad_value", "parse"),
        ("type: workflow, workflow: child", "missing_key", "count"),
        ("type: workflow, workflow: child, inputs: {count: many}", "bad_value", "count"),
        ("type: workflow, workflow: child, inputs: {count: '${{ inputs.name }}'}", "wrong_type", "count"),
        ("type: ask, message: m, timeout: 1, schema: integer, default: many", "bad_value", "default"),
        ("type: ask, message: m, timeout: 1, schema: {enum: [a]}, default: b", "bad_value", "default"),
    ],
)
def test_a_key_whose_value_can_never_fit_is_an_issue(step, code, path):
    [issue] = issues_in(step)
    assert (issue.code, issue.at[-1], issue.warning) == (code, path, False)


@pytest.mark.parametrize(
    "step",
    [
        "type: ask, message: m, timeout: 1, default: 1.10",
        "type: ask, message: m, timeout: 1, schema: {properties: {a: integer}}, default: {a: '${{ 1 }}', b: 1}",
        "type: script, run: date, for_each: [1], retry: {until: steps.x.exit_code == 0}",
        "type: workflow, workflow: child, inputs: '${{ inputs.any }}'",
    ],
)
def test_a_key_whose_value_may_fit_is_left_alone(step):
    assert issues_in(step) == []


def test_a_result_is_held_to_the_workflows_output_schema():
    issues = check(
        """
        output_schema: {type: object, properties: {count: integer}, required: [count, name]}
        steps: [{id: a, type: script, run: date}]
        result: {count: "${{ steps.a.text }}", extra: 1}
        """
    )
    assert [(issue.code, issue.at[-1]) for issue in issues] == [("missing_key", "name"), ("wrong_type", "count")]


def test_a_schedules_inputs_must_be_declared_but_need_not_be_all():
    [issue] = check(
        """
        inputs: {folder: string, keep: integer}
        schedule: {cron: "0 3 * * *", inputs: {days: 7}}
        steps: [{id: a, type: value, value: 1}]
        """
    )
    assert (issue.code, issue.at) == ("unknown_input", ("schedule", "inputs", "days"))


def test_an_expression_in_a_title_gets_a_warning():
    [issue] = issues_in("type: value, value: 1, title: 'For ${{ inputs.name }}'")
    assert (issue.code, issue.warning) == ("no_effect", True)


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ("boolean?", "`required: false`"),
        ("string[]", "{type: array, items: string}"),
        ("{type: string, required: no}", "true or false"),
        ("{properties: {a: {type: string, required: true}}}", "a list of a map's `properties`"),
        ("{type: string, nullable: true}", '[string, "null"]'),
    ],
)
def test_another_languages_way_to_write_a_type_is_given_ours(schema, said):
    [issue] = check(f"inputs:\n  a: {schema}\nsteps: [{{id: a, type: value, value: 1}}]")
    assert said in issue.message
    assert issue.repair is None


def test_the_line_and_column_are_inside_a_folded_expression():
    [issue] = check("steps:\n- id: a\n  type: value\n  value: >-\n    ${{ 'size' +\n      size('a').size }}")
    assert (issue.line, issue.column) == (6, 17)
