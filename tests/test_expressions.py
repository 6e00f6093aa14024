import copy
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowtool.errors import FlowError
from flowtool.language.cel import Budget, ExpressionError, compile_expression, tree

ROWS = [{"id": 1, "tag": "a", "ok": True}, {"id": 2, "tag": "b", "ok": 1}, {"id": 3, "tag": "a", "ok": None}]
SCOPE = {"rows": ROWS, "big": 12345678901234567890123, "yes": True, "one": 1, "nothing": None}


class Lazy(Mapping):
    def __init__(self, **values):
        self._values = values

    def __getitem__(self, key):
        if isinstance(value := self._values[key], Exception):
            raise value
        return value

    def __iter__(self):
        return iter(self._values)

    def __len__(self):
        return len(self._values)


def evaluate(source, scope=SCOPE, seconds=60, max_bytes=2**28):
    return compile_expression(source).evaluate(scope, Budget(seconds, max_bytes))


def failure(source, **options):
    with pytest.raises(ExpressionError) as caught:
        evaluate(source, **options)
    return caught.value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("[1999 / 100, 6 / 2, 1 + 0.5, 4.0 % 3, 3 -1, one-1]", [19.99, 3, 1.5, 1, 2, 0]),
        ("[big, big > big / 1 || true, string(big)]", [SCOPE["big"], True, "12345678901234567890123"]),
        ("[big == 12345678901234567890123, big == 12345678901234567890124]", [True, False]),
        ("[parseJson(toJson(big)), int(string(big))]", [SCOPE["big"]] * 2),
        (
            "[yes == 1, one == true, yes != one, [yes] == [1], {'a': [0]} == {'a': [false]}]",
            [False, False, True, False, False],
        ),
        ("[yes in [1], 1 in [true], [1] in [[true]], 1 in {true: 0}, 1.0 in [1]]", [False] * 4 + [True]),
        (
            "[1, true, 1.0, [1], [true], {'a': 0}, {'a': false}, {'a': 0}].distinct()",
            [1, True, [1], [True], {"a": 0}, {"a": False}],
        ),
        ("[rows.filter(r, r.ok == true).map(r, r.id), rows.filter(r, r.ok == 1).map(r, r.id)]", [[1], [2]]),
        ("{true: 'a', 1: 'b'}", {"true": "a", "1": "b"}),
        ("rows.groupBy(r, r.ok).transformMap(k, v, v[0].id)", {"true": 1, "1": 2, "null": 3}),
        ("cel.bind(g, rows.groupBy(r, r.ok), rows.map(r, g[r.ok][0].id))", [1, 2, 3]),
        ("rows.sortBy(r, r.tag).map(r, r.id)", [1, 3, 2]),
        ("rows.filter(r, r.nope > 1 || r.id > 0).size()", 3),
        ("rows.map(r, rows.filter(r, r.id > 1).size() + r.id)", [3, 4, 5]),
        ("rows.filter(r, r.id > 1).filter(r, r.id < 3).map(r, r.id)", [2]),
        ("rows.map(r, default(r.nope.deeper, default(r.ok, 'x')))", [True, 1, "x"]),
        (
            "[default(nope.a || true, 0), default(false, 1), default([].first(), 2), default(1, nope)]",
            [True, False, 2, 1],
        ),
        ("[has(nothing.a), has(rows[0].id), has(rows[0]['a b'])]", [False, True, False]),
        (
            "[sum([1, 2]), [0.1, 0.2, 0.3].sum(), [].sum(), max([1, 2.5]), min('b', 'a')]",
            [3, 0.6, 0, 2.5, "a"],
        ),
        ("[keys({'a': 1}), {'a': 1}.values(), map([1], x, x + 1)]", [["a"], [1], [2]]),
        (
            "[merge({'a': 1}, {'a': 2, 'b': 3}), [{'a': 1}, {'b': 2}].merge()]",
            [{"a": 2, "b": 3}, {"a": 1, "b": 2}],
        ),
        (
            "[[1, [2, [3]]].flatten(), [1, [2, [3]]].flatten(9), [1, 2].slice(1, 9)]",
            [[1, 2, [3]], [1, 2, 3], [2]],
        ),
        (
            "[round(2.5), round(-2.5), round(1234, -2), math.ceil(7 / 2), math.pow(2, 10)]",
            [3, -3, 1200, 4, 1024],
        ),
        (
            "[truncate('abc', 2), tail('abc', 2), tail('abc', 0), basename('a/b.txt/')]",
            ["ab", "bc", "", "b.txt"],
        ),
        (
            "['a,b,c'.split(',', 2), 'ab'.split(''), [1, 2.0, true].join('-')]",
            [["a", "b,c"], ["a", "b"], "1-2-true"],
        ),
        ("urlPath('a b/c?d#é/..x')", "a%20b/c%3Fd%23%C3%A9/..x"),
        (r"regex.replace('é1 b2 c3', r'(\pL)(\d)', r'\2\1', 2)", "1é 2b c3"),
        (
            "[regex.extract('ab', 'x'), regex.extract('ab', 'a(.)'), regex.replace('ab', '', '-')]",
            [None, "b", "-a-b-"],
        ),
        ("toCsv([{'a': 'x,y', 'b': null}, {'c': [1], 'a': 'p\\rq'}])", 'a,b,c\n"x,y",,\n"p\rq",,[1]\n'),
        ("toCsv([['=A1', ' @b', '+c', '-1+1', '\\td', '-3', -3]])", "'=A1,' @b,'+c,'-1+1,'\td,-3,-3\n"),
        ("[toCsv([{'=a': 1}]), toCsv([], ['a']), toCsv(rows, ['id'])]", ["'=a\n1\n", "a\n", "id\n1\n2\n3\n"]),
        ("toJson({'at': timestamp(0), 2: 'é'})", '{"at":"1970-01-01T00:00:00Z","2":"é"}'),
        (
            "[timestamp('2027-01-02T10:30:00.5+01:00'), duration('-1.5s')]",
            ["2027-01-02T09:30:00.5Z", "-1.5s"],
        ),
        ("[formatTime('2027-07-01', '%H', 'Europe/Paris'), now() > timestamp('2020-01-01')]", ["02", True]),
        ("string(base64.decode(base64.encode('é?>')))", "é?>"),
        (
            "[type(1) == int, type('') == 'string', [1].map(int, int + 1), [1, 2,],]",
            [True, True, [2], [1, 2]],
        ),
        ("{'in': 1, 'true': 2}.in // a comment", 1),
        ("{true: 1}.transformMap(k, v, [one])", {"true": [1]}),
        ("'${{ one }}'", "${{ one }}"),
    ],
)
def test_gives_the_value_with_its_type_and_changes_nothing(source, expected):
    scope = copy.deepcopy(SCOPE)
    assert json.dumps(evaluate(source, scope)) == json.dumps(expected)
    assert scope == SCOPE


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("big + 1", "64 bits"),
        ("big - big", "64 bits"),
        ("big * 0.5", "64 bits"),
        ("sum([9223372036854775807, 1])", "64 bits"),
        ("math.pow(2, 1000000000)", "64 bits"),
        ("yes + 1", "a bool and an int"),
        ("rows.filter(r, r.ok > 0)", "a bool and an int"),
        ("[true, 2].sort()", "bool, int"),
        ("[true].sum()", "takes numbers"),
        ("rows[true]", "not a bool"),
        ("rows.filter(r, r.id)", "A condition is a bool"),
        ("rows.length", "size(x)"),
        ("rows.map(r, r.tag.x)", "r.tag is a string"),
        ("'a' + 1", "string()"),
        ("default(1 / 0, 2)", "Division by zero"),
        ("[1e308 * 10.0]", "JSON has no Infinity"),
        ("toJson(double('nan'))", "JSON has no NaN"),
        ("{1: 0, '1': 0}", "same as text"),
        ("urlPath('a/../b')", ". or .."),
        ("urlPath('.')", ". or .."),
        ("'a'.split(1)", "split(text: string"),
        ("[null].join()", "null item"),
        ("formatTime(now(), 'YYYY')", "strftime"),
    ],
)
def test_a_failure_names_its_cause_and_shows_the_expression(source, words):
    error = failure(source)
    assert error.code == "expression_error"
    assert words in error.message
    assert source in error.message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("rows.map(r, r.tga)", "r has no key 'tga' (its keys: id, tag, ok)"),
        ("rows[-1]", "its size is 3; use last()"),
        ("nothing.a", "nothing is null"),
        ("nope", "'nope' is not in scope"),
    ],
)
def test_a_missing_key_shows_what_was_there(source, words):
    error = failure(source)
    assert error.code == "missing_key"
    assert words in error.message


@pytest.mark.parametrize("source", ["int(text)", "text + 1", "wide.x", "wide[text]", "parseJson(text)"])
def test_an_error_never_dumps_a_long_value(source):
    scope = {"text": "x" * 10_000, "wide": {str(n): "private" for n in range(10_000)}}
    message = failure(source, scope=scope).message
    assert len(message) < 300
    assert "private" not in message


def test_a_bad_pattern_is_an_error_and_logs_nothing(capfd):
    assert "RE2" in failure("'a'.matches('(?=a)')").message
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("source", "fixed"),
    [
        ("len(x) > 0 and y.length() = 1", "size(x) > 0 && y.size() == 1"),
        ("a or not b.c", "a || !b.c"),
        ("not a == 1 and b", "!(a == 1) && b"),
        ("x.filter(v, v.k not in [1, 2])", "x.filter(v, !(v.k in [1, 2]))"),
        ("not (a || b)", "!((a || b))"),
        ("a === None ? True : 'None and'", "a == null ? true : 'None and'"),
        ("x.upper().startswith('A')", "x.upperAscii().startsWith('A')"),
        ("x.map(v => JSON.stringify(v))", "x.map(v , toJson(v))"),
        ("Math.floor(abs(x))", "math.floor(math.abs(x))"),
        (r"x.matches('\d+')", r"x.matches(r'\d+')"),
    ],
)
def test_another_languages_spelling_gets_a_fix_that_compiles(source, fixed):
    assert failure(source).fixed == fixed
    assert compile_expression(fixed).source == fixed


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("x | length", "bad_expression", "x.size()"),
        ("x[1:2]", "bad_expression", "slice(start, end)"),
        ("a if b else c", "bad_expression", "condition ? a : b"),
        ("a?.b ?? 1", "bad_expression", "default("),
        ("round(x, digits=2)", "bad_expression", "=="),
        (r"x.matches('\b\d')", "bad_expression", "raw string"),
        ("len(x", "bad_expression", "ends early"),
        ("", "bad_expression", "empty"),
        ("'" + "\\n" * 5000, "bad_expression", "never closed"),
        ("x.map(1, 2)", "bad_expression", "variable"),
        ("has(x)", "bad_expression", "has(a.b)"),
        ("x.get('a', 1)", "unknown_function", "default("),
        ("x.distint()", "unknown_function", "did you mean distinct("),
        ("len(a, b)", "unknown_function", "size"),
        ("x.map(v)", "unknown_function", "items.map(x, test?, value)"),
    ],
    ids=lambda value: value[:20],
)
def test_an_uncertain_mistake_gets_a_hint_and_no_fix(source, code, words):
    error = failure(source)
    assert (error.code, error.fixed) == (code, None)
    assert words in error.message


@pytest.mark.parametrize(
    ("source", "references"),
    [
        ("steps.log.lines.filter(l, l != inputs['x'])", [("steps", "log", "lines"), ("inputs", "x")]),
        ("steps[item].data + steps.a.data[0].b", [("steps",), ("item",), ("steps", "a", "data")]),
        ("cel.bind(x, x.a, x.b + math.abs(y)) + y", [("x", "a"), ("y",)]),
        ("type(a) == string && has(b.c)", [("a",), ("b", "c")]),
    ],
)
def test_references_are_the_free_variables_with_their_fields(source, references):
    assert list(compile_expression(source).references) == references


def test_an_expression_tells_its_path_and_calls():
    reference, call = compile_expression("(secrets['A'])"), compile_expression("urlPath(x.map(v, now()))")
    assert (reference.path, reference.call, reference.calls) == (("secrets", "A"), None, frozenset())
    assert (call.path, call.call, call.calls) == (None, "urlPath", {"urlPath", "map", "now"})
    assert compile_expression("a.b[0]").path is None


def test_the_tree_keeps_source_offsets():
    expression = compile_expression(" (a.b) + f.size() - [1]")
    assert expression.tree.operators == ("+", "-")
    spans = [expression.source[node.start : node.end] for node in tree.children(expression.tree)]
    assert spans == ["(a.b)", "f.size()", "[1]"]


def test_lazy_mappings_are_read_only_where_needed_and_come_out_as_dicts():
    scope = {"steps": Lazy(a=Lazy(data=[1]), b=Lazy(data=AssertionError()))}
    assert evaluate("[steps.a, keys(steps), has(steps.c), steps['a' + ''].data]", scope) == [
        {"data": [1]},
        ["a", "b"],
        False,
        [1],
    ]
    assert type(evaluate("steps.a", scope)) is dict
    assert "its keys: a, b" in failure("steps.c.data", scope=scope).message


@pytest.mark.parametrize("error", [FlowError("bad_json", "x"), ExpressionError("missing_key", "x"), TypeError()])
@pytest.mark.parametrize("source", ["steps.a || true", "default(steps.a, 1)", "toJson(steps)", "has(steps.a)"])
def test_errors_of_a_lazy_mapping_pass_through(source, error):
    with pytest.raises(type(error)) as caught:
        evaluate(source, {"steps": Lazy(a=error)})
    assert caught.value is error


def test_the_scope_may_make_names_on_demand():
    class Scope(dict):
        def __missing__(self, name):
            return name.upper()

    assert evaluate("a + b", Scope()) == "AB"


def test_a_plain_result_is_not_copied():
    assert evaluate("rows.filter(r, r.id > 1)")[0] is ROWS[1]


def test_threads_share_an_expression():
    def count(limit):
        return evaluate(f"size(lists.range(5000).filter(n, n > 9 && n < limit)) + {limit % 3}", {"limit": limit})

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(10, 50))) == [n - 10 + n % 3 for n in range(10, 50)]


def test_the_parser_works_from_kept_tables_and_replaces_damaged_ones(tmp_path):
    script = "from flowtool.language.cel import *; print(compile_expression('a.b + f.size()').references)"
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(tmp_path), "PYTHONDONTWRITEBYTECODE": ""}

    def run():
        return subprocess.check_output([sys.executable, "-c", script], text=True, env=env).strip()

    first = run()
    (tables,) = tmp_path.rglob("*.lark")
    written = tables.stat().st_ino
    assert (run(), tables.stat().st_ino) == (first, written)
    tables.write_bytes(b"")
    assert run() == first == "(('a', 'b'), ('f',))"
    assert tables.stat().st_size > 0


def test_libraries_load_on_first_use_and_celpy_never():
    script = (
        "import sys; from flowtool.language.cel import compile_expression;"
        "loaded = lambda: print(sorted({'lark', 're2', 'celpy'} & set(sys.modules)));"
        "loaded(); compile_expression('1'); loaded()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "['lark']"]


@pytest.mark.parametrize(
    "source",
    [
        "(" * 33 + "1" + ")" * 33,
        "[" * 10_000,
        "!" * 10_000 + "true",
        "a" + ".b" * 50_000,
        "a ? b : " * 500 + "c",
    ],
    ids=lambda source: source[:8],
)
def test_deep_nesting_is_refused(source):
    assert failure(source).code == "too_deep"


def test_long_chains_and_the_deepest_nesting_work():
    assert evaluate(" + ".join(["one"] * 2000)) == 2000
    assert evaluate(" || ".join(["nope"] * 2000) + " || true") is True
    assert evaluate("one == 0 ? 0 : " * 90 + "7") == 7
    assert evaluate("[1].exists(x, nope || " * 31 + "true" + ")" * 31) is True
    assert evaluate("[1]" + ".map(x, x + 1)" * 90) == [91]


WIDE = "lists.range(2000)"
SHARED = "[[1]]" + ".map(x, [x, x])" * 60


@pytest.mark.parametrize("wrapper", ["{}", "{} || true", "{} && false", "default({}, 1)", "[1].all(i, {})"])
def test_running_out_of_time_is_never_absorbed(wrapper):
    slow = f"{WIDE}.exists(a, {WIDE}.exists(b, {WIDE}.exists(c, c < 0)))"
    error = failure(wrapper.format(slow), seconds=0.005)
    assert error.code == "expression_timeout"
    assert "limits.expression_seconds" in error.message


def test_comparing_shared_structure_keeps_to_the_time():
    assert failure(f"{SHARED} == {SHARED}", seconds=0.005).code == "expression_timeout"


@pytest.mark.parametrize(
    "source",
    [
        "size(lists.range(1e9)) > 0 || true",
        "default(lists.range(1000000000), 1)",
        "['ab']" + ".map(s, s + s)" * 60,
        "[[1]]" + ".map(s, s + s)" * 60,
        f"{WIDE}.map(n, text).join()",
        f"{WIDE}.map(n, '').join(text)",
        f"size({WIDE}.map(n, text + 'x'))",
        f"size({WIDE}.map(a, {WIDE}.map(b, b)))",
        f"{WIDE}.map(n, text)",
        "text.replace('x', text)",
        "regex.replace(text, 'x', text)",
        f"size({SHARED}.flatten(60))",
        f"toJson({SHARED})",
        f"toCsv({SHARED})",
        f"'%s'.format({SHARED})",
        SHARED,
    ],
    ids=lambda source: source[:30],
)
def test_a_huge_value_is_refused_before_it_is_built(source):
    error = failure(source, scope={"text": "x" * 100_000}, max_bytes=1_000_000)
    assert error.code == "expression_too_large"
    assert "limits.expression_bytes" in error.message


def test_values_that_a_loop_drops_do_not_add_up():
    scope = {"text": "x" * 10_000}
    assert evaluate(f"size({WIDE}.filter(n, text + 'y' != ''))", scope, max_bytes=1_000_000) == 2000
    assert evaluate(f"{WIDE}.map(n, size(text + 'y')).sum()", scope, max_bytes=1_000_000) == 20_002_000


def test_a_long_list_that_is_searched_often_gives_the_same_answers():
    scope = {"long": [*range(2, 100), 100.0, "a", None, True, [7], {"k": 1}], "asked": [5, 5.0, 100, "a", None, [7]]}
    assert evaluate("lists.range(9).all(n, asked.all(x, x in long))", scope) is True
    assert evaluate("lists.range(9).exists(n, [1, 101, '5', 'k', false].exists(x, x in long))", scope) is False
