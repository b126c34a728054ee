import json
from functools import partial
from pathlib import Path

from learnbench import GraphStore
from learnbench.edukg.store import Origin
from tests.helpers import make_sample_graph
from tests.pdf_fixtures import write_slides_pdf


def test_list_export_and_remove_commands(invoke_cli):
    run_command = partial(invoke_cli, "graph")
    assert "no graph yet" in run_command("list").stdout
    GraphStore().save(graph := make_sample_graph(), Origin("slides.pdf", "0"))
    assert "2 slides, 2 concepts, 1 related ones and 1 categories" in run_command("list").stdout
    assert run_command("export", graph.name, "--out", "g.json").returncode == 0
    exported = json.loads(Path("g.json").read_text())
    assert [node["name"] for node in exported["nodes"]] == [node.name for node in graph.nodes]
    assert exported["edges"][0] == {
        "source": graph.uri,
        "type": "contains",
        "target": "x:C++",
        "weight": 2,
    }
    assert ".graphml or .json" in run_command("build", write_slides_pdf(), "--out", "g.png").stderr
    assert run_command("remove", graph.name).returncode == 0
    assert GraphStore().materials() == []
