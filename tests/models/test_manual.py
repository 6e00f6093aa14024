import re

from support.models import Data, call, verdicts
from support.project import REPOSITORY


def examples(page):
    return re.findall(r"^```yaml\n(description:.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.S | re.M)


def test_the_examples_of_models_and_judges_run(project, model):
    classify, reply = examples("models.md")
    model.says(Data({"value": "fix"}), verdicts("pass"), "We are sorry.", verdicts("pass"))
    assert project.result(classify, message="Mend the cart") == "fix"
    assert project.result(reply, message="It is late!") == "We are sorry."
    assert "apologetic" in model.heard(2)


def test_the_example_of_an_agent_runs_only_its_one_command(project, model):
    [debug] = examples("steps/agent.md")
    project.write("test_it.py", "def test_sum(): assert 1 + 1 == 3")
    note = call("write_file", path="notes/cause.md", content="A wrong sum.")
    model.says(call("script", run="touch other"), call("script", run=["pytest", "-x"]), note, "Written.")
    assert project.result(debug) == "Written."
    assert ("only command" in model.results()[0], "test_sum" in model.results()[1]) == (True, True)
