import json
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowtool.language.cel import FUNCTIONS, Budget, ExpressionError, compile_expression

SCOPE = {"x": {"a": [1, 2.5, "b", None, True], "b": {"c": 10**30}}, "rows": [{"a": 1}, {"a": "2"}]}
ATOMS = [
    *("x", "x.a", "x.b", "x.b.c", "rows", "v", "v.a", "null", "true", "int", "[]", "{}", "[[1]]", "['a']"),
    *("0", "1", "-1", "2.5", "1e308", "-9223372036854775808", "(0.0/0.0)", "(1.0/0.0)", "{1: 2, true: 3}"),
    *("''", "'a'", "'%s%d'", "'('", "'1h'", "'2027-01-02'", "'+01:00'", r"'\x00é'", r"b'\xff'"),
    *("timestamp('0001-01-01')", "duration('1s')"),
]
OPERATORS = ["+", "-", "*", "/", "%", "<", ">=", "==", "!=", "in", "&&", "||"]
WORDS = [*ATOMS, *OPERATORS, *"()[]{}.,:?!='\"\\`|", "not", "and", "None", "len", "has", "map", "=>", "math"]

quick = settings(
    max_examples=300, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def calls(inner):
    def call(function):
        variables = ["v", "w"][: min(function.variables, function.arity.start - 2)]
        counts = [count - len(variables) for count in function.arity[:3]]
        arguments = st.lists(inner, min_size=counts[0], max_size=counts[-1])
        return arguments.map(lambda given: f"{function.name}({', '.join(given[:1] + variables + given[1:])})")

    return st.sampled_from(list(FUNCTIONS.values())).flatmap(call)


def compounds(inner):
    forms = [
        "{}[{}]",
        "[{}, -{}]",
        "{{{}: {}}}",
        "(!{} ? {} : 1)",
        *(f"({{}} {each} {{}})" for each in OPERATORS),
    ]
    return calls(inner) | st.builds(str.format, st.sampled_from(forms), inner, inner)


@quick
@given(st.text() | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join))
def test_any_source_compiles_or_is_refused_with_a_working_fix(source):
    try:
        accepted = compile_expression(source).source
    except ExpressionError as error:
        accepted = error.fixed or "true"
    assert compile_expression(accepted).source == accepted


@quick
@given(st.recursive(st.sampled_from(ATOMS), compounds, max_leaves=6))
def test_any_evaluation_gives_json_or_an_expression_error(source):
    with suppress(ExpressionError):
        result = compile_expression(source).evaluate(SCOPE, Budget(60, 10**6))
        assert json.loads(json.dumps(result, allow_nan=False)) == result
