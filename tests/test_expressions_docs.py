import json
import re
from pathlib import Path

import pytest

from flowtool.language.cel import FUNCTIONS, Budget, ExpressionError, compile_expression
from flowtool.language.settings.limits import Limits
from flowtool.language.template import TemplateCompiler
from flowtool.language.text.source import Reading

PAGE = (Path(__file__).parents[1] / "docs" / "expressions.md").read_text(encoding="utf-8")
SCOPE = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.S)[1])
BLOCKS = "".join(re.findall(r"```cel\n(.*?)```", PAGE, re.S))


@pytest.mark.parametrize(("source", "shown"), re.findall(r"(.+?)  // ([^\n]+)\n", BLOCKS, re.S))
def test_each_example_gives_what_the_page_shows(source, shown):
    try:
        result = json.dumps(compile_expression(source).evaluate(SCOPE, Budget(60, 2**28)))
    except ExpressionError as error:
        result = f"error: {error.code}"
    assert result == shown


@pytest.mark.parametrize(("written", "shown"), re.findall(r"^\| `(.*\{\{.*?)` \| `(.*)` \|$", PAGE, re.M))
def test_each_template_becomes_what_the_page_shows(written, shown):
    reading = Reading(json.dumps({"value": written}), "example.json", Limits())
    template = TemplateCompiler(reading).template(written, ("value",))
    assert template.render(SCOPE, Budget(60, 2**28)) == json.loads(shown)


def test_the_page_lists_each_function_as_the_table_has_it():
    rows = set(PAGE.replace("\\|", "|").splitlines())
    assert {f"| `{each.signature}` | {each.description} |" for each in FUNCTIONS.values()} - rows == set()
