import json
from pathlib import Path

import pytest

from flowtool.language.cel import Budget, ExpressionError, compile_expression

CASES = Path(__file__).parents[1].parent / "shared" / "data" / "cel-conformance.json"


def tagged(value):
    """Keeps true apart from 1, while 1 and 1.0 stay the one JSON number."""
    if isinstance(value, list):
        return [tagged(item) for item in value]
    if isinstance(value, dict):
        return {key: tagged(item) for key, item in value.items()}
    return isinstance(value, bool), value


def passes(case):
    try:
        value = compile_expression(case["expr"]).evaluate({}, Budget(60, 2**28))
    except ExpressionError:
        return "error" in case
    return "value" in case and tagged(value) == tagged(case["value"])


@pytest.mark.skipif(not CASES.exists(), reason="the CEL conformance cases are not in ../shared/data")
def test_the_cel_specification_holds_but_for_the_documented_differences():
    cases = json.loads(CASES.read_text(encoding="utf-8"))["cases"]
    failed = [case["expr"] for case in cases if not passes(case)]
    differences = (") || true", "9223372036854775808.0", "math.ceil(dyn(1))", "math.trunc(dyn(1))")
    assert [source for source in failed if not any(mark in source for mark in differences)] == []
    assert len(failed) / len(cases) <= 0.022
