import json

import pytest

PEOPLE = [{"id": "007", "name": "Zoë"}, {"id": "8", "name": "Li, Bo"}]
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def reading(project, extension, content, **keys):
    project.write(f"file.{extension}", content)
    step = {"id": "it", "type": "read_file", "path": f"file.{extension}", **keys}
    return json.dumps({"description": "Parse a file.", "steps": [step], "result": "${{ steps.it.data }}"})


def short(value):
    return ascii(value)[:30]


@pytest.mark.parametrize(
    ("extension", "content", "data"),
    [
        ("json", '\ufeff[12345678901234567890, "007", null]', [12345678901234567890, "007", None]),
        ("jsonl", '{"a": "x\u2028y"}\r\n\r\n2', [{"a": "x\u2028y"}, 2]),
        ("yaml", "on: no\nday: 2027-01-02\nn: 3", {"on": "no", "day": "2027-01-02", "n": 3}),
        ("toml", "a = 2027-01-02T03:04:05Z\nb = [inf]", {"a": "2027-01-02T03:04:05Z", "b": ["inf"]}),
        ("xml", '<r a="1"><i>x &amp; y</i><i>2</i></r>', {"r": {"@a": "1", "i": ["x & y", "2"]}}),
        ("xml", b'<?xml version="1.0" encoding="ISO-8859-1"?><r>\xe9</r>', {"r": "é"}),
        ("csv", "", []),
        ("csv", "name\nA; B\nC\nD\n", [{"name": "A; B"}, {"name": "C"}, {"name": "D"}]),
        ("csv", "a,a,a_2\n1,2,3\n", [{"a": "1", "a_3": "2", "a_2": "3"}]),
        ("csv", ",a,b\n0,1\n", [{"column_1": "0", "a": "1", "b": ""}]),
        ("csv", 'a;b\n1,5;" x\r\n""y"""\n', [{"a": "1,5", "b": ' x\n"y"'}]),
    ],
    ids=short,
)
def test_each_format_gives_plain_json(project, extension, content, data):
    assert project.result(reading(project, extension, content)) == data


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffid,name\r\n007,Zoë\r\n8,"Li, Bo"\r\n',
        "id;name;\n007;Zoë;\n;;\n\n8;Li, Bo;",
        "id\tname\r007\tZoë\r8\tLi, Bo\r",
        "sep=|\nid|name\n007|Zoë\n8|Li, Bo\n",
        'id, name\n007, Zoë\n8, "Li, Bo"\n',
        "People, 2027;\n;\nid;name\n007;Zoë\n8;Li, Bo\n",
    ],
    ids=short,
)
def test_a_table_reads_the_same_however_it_was_saved(project, content):
    assert project.result(reading(project, "csv", content)) == PEOPLE


@pytest.mark.parametrize(
    ("content", "words", "fix", "data"),
    [
        ("Title\na,b\n1,2\n", "set `skip_lines: 1`", {"skip_lines": 1}, [{"a": "1", "b": "2"}]),
        ("a,\n1,2\n", "set `skip_lines: 0`", {"skip_lines": 0}, [{"a": "1", "column_2": "2"}]),
        ("a,b;c\n1,2;3\n", "Set `separator`", {"separator": ";"}, [{"a,b": "1,2", "c": "3"}]),
    ],
    ids=short,
)
def test_an_ambiguous_table_names_the_option_that_settles_it(project, content, words, fix, data):
    assert words in project.error(reading(project, "csv", content))["message"]
    assert project.result(reading(project, "csv", content, parse={"format": "csv", **fix})) == data


def names(project, content, **keys):
    return [row["name"] for row in project.result(reading(project, "csv", content, **keys))]


@pytest.mark.parametrize(
    "content",
    [
        'name,n\na,"$1,200.50"\nb,-$2\nc,0.1\nTOTAL,"$1,198.60"\n',
        "name;n\na;1.200,50 €\nb;(0,5)\nc;3\n;\nSumme:;1.203,00 €\n\n",
        "name,note,n,m\na,x,1,n/a\nb,y,2,0\nc,z,,0\nGrand Total,,3,0\n",
    ],
    ids=short,
)
def test_a_labelled_row_of_sums_under_a_table_is_left_out(project, content):
    assert names(project, content) == ["a", "b", "c"]


@pytest.mark.parametrize(
    "rows", ["Total,7\nBP,20", "BP,UK\nTotal,France", "Up,2009\nTotal Recall,1990", "1,x\n2,y\n3,", "a,1\nb,2\nc,3"]
)
def test_a_row_that_only_resembles_totals_is_data(project, rows):
    assert names(project, f"name,n\n{rows}\n") == [row.partition(",")[0] for row in rows.split("\n")]


@pytest.mark.parametrize(
    ("footer", "line", "length"),
    [("Total,7", 4, 1), ("Total,30", 4, 1), (",30", 4, 1), ("All,30\n\nSource: us", 4, 2), ("\nSource: us", 5, 1)],
)
def test_a_last_row_that_may_or_may_not_be_data_names_the_option_that_settles_it(project, footer, line, length):
    content = f"name,n\nShell,10\nBP,20\n{footer}\n"
    message = project.error(reading(project, "csv", content))["message"]
    assert f"line {line} may be" in message
    assert f"`skip_footer: {length}`" in message
    assert names(project, content, parse={"format": "csv", "skip_footer": length}) == ["Shell", "BP"]
    assert len(names(project, content, parse={"format": "csv", "skip_footer": 0})) == 2 + length


@pytest.mark.parametrize(
    ("extension", "content", "words"),
    [
        ("json", '{\n"a": nope}', "line 2"),
        ("json", "1\n2\n", "parse: jsonl"),
        ("json", "", "empty"),
        ("json", "[" * 100_000, "nested too deeply"),
        ("jsonl", "1\n\n{\n", "line 3"),
        ("jsonl", "[\n1\n]\n", "parse: json"),
        ("yaml", "a:\n\tb: 1\n", "line 2: this line has a tab"),
        ("yaml", "a: 1\na: 2\n", "line 2"),
        ("yaml", ALIAS_BOMB, "aliases"),
        ("toml", "a = 1\nb =\n", "line 2"),
        ("toml", "a = " + "[" * 5000, "nested too deeply"),
        ("xml", "<a>\n</b>", "line 2"),
        ("xml", "<a>" * 5000 + "</a>" * 5000, "nested too deeply"),
        ("xml", '<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', "entities"),
        ("csv", "a,b\n1,2\n3,4,5\n", "line 3 has a value in column 3"),
        ("csv", 'a,b\n1,"2\n3,4\n', "line 2 has a quote"),
        ("csv", b"a\n\xe9\n", "Line 2 is not valid utf-8 (byte 0xe9). Set `encoding`"),
        ("json", b'"\xe9"', "Set `encoding`"),
        ("jsonl", b'"\xe9"', "Set `encoding`"),
        ("yaml", b"\xe9", "Set `encoding`"),
        ("toml", b'a = "\xe9"', "Set `encoding`"),
        ("xml", b"<a>\xe9</a>", "Set `encoding`"),
    ],
    ids=short,
)
def test_what_cannot_be_parsed_names_the_cause(project, extension, content, words):
    error = project.error(reading(project, extension, content))
    assert error["code"] == "parse_error"
    assert words in error["message"]


def long_list(**fields):
    return [{"id": n, "note": "x" * 100, **fields} for n in range(8000)]


@pytest.mark.parametrize(
    "text",
    [
        lambda: json.dumps(long_list()),
        lambda: json.dumps({"tags": [1], "page": {"rows": long_list(), "more": long_list()}}, indent=1),
        lambda: json.dumps(long_list(labels=[{"id": 1}, {"id": 2}, {"id": 3}])),
        lambda: json.dumps(["[{", "id", *long_list(quoted='}, {"id"'), 1]),
        lambda: f'{{"rows": {json.dumps(long_list())}, "rows": [2]}}',
        lambda: "\ufeff" + json.dumps(long_list()),
    ],
    ids=["rows", "inside a map", "rows in rows", "brackets in text", "repeated key", "byte order mark"],
)
def test_a_long_json_text_is_read_exactly(project, text):
    workflow = json.loads(reading(project, "json", text()))
    workflow["steps"] += [
        {"id": "copy", "type": "write_file", "path": "copy", "content": "${{ toJson(steps.it.data) }}"}
    ]
    project.result(json.dumps(workflow | {"result": 1}))
    assert json.loads(project.read("copy")) == json.loads(text().encode())


@pytest.mark.parametrize("row", [3, 4000, 7999])
def test_a_mistake_in_a_long_json_text_is_given_its_line(project, row):
    lines = list(map(json.dumps, long_list()))
    lines[row] = '{"id": }'
    error = project.error(reading(project, "json", "[" + ",\n".join(lines) + "]"))
    assert f"line {row + 1}, column 8" in error["message"]


def test_small_counts_that_happen_to_add_up_lose_no_row(project):
    assert names(project, "name,n,note\nmon,1,x\ntue,1,y\nwed,2,z\nthu,4,\n") == ["mon", "tue", "wed", "thu"]
    assert (
        "`skip_footer: 0`" in project.error(reading(project, "csv", "name,n\nabs,1\nmin,1\nmax,1\nsum,3\n"))["message"]
    )


@pytest.mark.parametrize(
    "content",
    [
        "name,title\n1,Add login\n2,Bump deps\n3,Fix all tests",
        "name,title,owner\n11,Add login,bo\n12,Bump,al\n17,Show total in cart,",
        "name,minutes,room\nStandup,15,a\nReview,30,b\nAll hands,60,",
        "name,sex,n\n2020,Male,5\n2020,Total,11\n2021,Total,13",
        "name,by,window\ncpu,avg,60\nrequests,max,60\nerrors,sum,300",
    ],
    ids=short,
)
def test_a_last_row_with_such_a_word_among_its_values_is_data(project, content):
    assert len(names(project, content)) == 3
