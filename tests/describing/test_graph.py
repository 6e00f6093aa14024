from textwrap import dedent

BLOCKS = """
    steps:
      - {id: first, type: value, value: [1]}
      - {id: ok, type: approval, needs: [], message: Go?}
      - id: pick
        type: branch
        cases:
          - when: ${{ size(steps.first.data) == 1 }}
            steps: [{id: child, type: workflow, workflow: inner, for_each: steps.first.data}]
        otherwise: [{id: quit, type: stop}]
      - id: again
        type: loop
        until: index == 1
        steps: [{id: turn, type: value, value: 1, when: index == 0}]
        on_error: [{id: mend, type: value, value: 1}]
    finally: [{id: end, type: value, value: 1}]
"""


def test_each_construct_is_told_apart_as_data_and_in_mermaid(project):
    project.workflow("blocks", BLOCKS)
    project.workflow("inner", "steps: [{id: a, type: stop}]")
    graph = project.cli_json("graph", "blocks")

    nodes = {node["id"]: node for node in graph["nodes"]}
    assert nodes["child"] == {
        "id": "child",
        "kind": "call",
        "label": "child",
        "parent": "pick/cases/0",
        "type": "workflow",
        "line": 8,
        "calls": "inner",
        "for_each": "steps.first.data",
    }
    assert {"source": "again", "target": "again/on_error", "kind": "error", "label": "fails"} in graph["edges"]
    assert graph["mermaid"].partition("  classDef")[0] == dedent("""\
        flowchart TD
          n1["first<br>value"]
          n2{{"ok<br>approval"}}
          subgraph n3 ["pick · branch"]
            n4{"first that holds"}
            subgraph n5 ["case 1"]
              n6[["child<br>workflow inner<br>for each of steps.first.data"]]
            end
            subgraph n7 ["otherwise"]
              n8(["quit<br>stop"])
            end
          end
          subgraph n9 ["again · loop"]
            n10["turn<br>value<br>when index == 0"]
            n11{"until index == 1"}
          end
          subgraph n12 ["on_error"]
            n13["mend<br>value"]
          end
          subgraph n14 ["finally"]
            n15["end<br>value"]
          end
          n2 --> n3
          n1 --> n3
          n4 -->|"size(steps.first.data) == 1"| n5
          n4 -->|"else"| n7
          n3 --> n9
          n10 --> n11
          n11 -.->|"not yet"| n10
          n9 -.->|"fails"| n12
          n9 ==>|"always"| n14
    """)
    assert "  class n6 each" in graph["mermaid"]


def test_a_title_stays_text_and_shows_no_secret(project):
    project.env["API_TOKEN"] = "hunter2-hunter2"
    project.workflow("odd", r"""steps: [{id: a, type: stop, title: "\"]\n<b> `x` direction TB %% hunter2-hunter2"}]""")
    assert project.cli("graph", "odd").stdout.splitlines() == [
        "flowchart TD",
        '  n1(["#34;#93; #60;b#62; #96;x#96; direction#32;TB #37;#37; #42;#42;#42;<br>stop"])',
    ]


def test_a_broken_workflow_has_issues_and_no_graph(project):
    project.workflow("bad", "steps: [{id: a, type: nope}]")
    done = project.cli("graph", "bad")
    assert (done.returncode, done.stdout) == (2, "")
    assert "[unknown_type]" in done.stderr
