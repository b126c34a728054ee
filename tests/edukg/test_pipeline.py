import networkx as nx
import pytest

import learnbench
from tests.edukg.mock_services import DBR, assert_complete_graph


def test_few_linked_concepts_cause_a_warning(build_graph, caplog):
    build_graph(top=7)
    assert "Few keyphrases of 'hashing' name a concept in dbpedia. Raise --top." in caplog.text


def test_graph_is_stored_and_exported_and_only_keyphrases_are_sent(build_graph, services):
    graph = build_graph(out="out/g.graphml", top=7)
    nodes = assert_complete_graph(graph)
    assert (nodes["Hash table"].slides, nodes["Hash function"].slides) == ([1, 2, 3], [3])
    assert nodes["C++"].url == "https://en.wikipedia.org/wiki/C%2B%2B"
    assert learnbench.GraphStore().graph("hashing") == graph

    requests = services.received_requests
    (parameters,) = [request.parameters for request in requests if request.service == "spotlight"]
    assert parameters == {"text": ". ".join(graph.keyphrases), "support": "5", "confidence": "0.35"}
    assert not any(slide_text in str(requests) for slide_text in ("keeps each", "linked list"))

    exported = nx.read_graphml("out/g.graphml")
    assert exported.nodes[f"{DBR}%3Cscript%3E"]["name"] == "<script>"
    edge_types = sorted(edge_type for *_, edge_type in exported.edges(data="type"))
    assert edge_types == ["belongs_to", *["contains"] * 2, *["related_to"] * 6]

    requests.clear()
    assert build_graph(top=7) == graph
    assert not requests


def test_harmonic_mean_uses_the_contextual_score_of_spotlight(build_graph):
    similarity, harmonic_mean = (
        assert_complete_graph(build_graph(weighter=weighter))["Hash table"].weight
        for weighter in ("sbert", "sbert-harmonic")
    )
    assert harmonic_mean == pytest.approx(2 * 0.75 * similarity / (0.75 + similarity))


@pytest.mark.parametrize(
    ("file_stem", "subject"), [("func", "function"), ("storage", "set"), ("except", "exception")]
)
def test_subject_of_real_slides_is_in_the_top_three(file_stem, subject, data_mirror, tagger):
    graph = learnbench.build_graph(data_mirror / f"edukg/slides/{file_stem}.pdf")
    names = [node.name for node in graph.concepts]
    assert subject in names[:3]
    assert {"brightness", "Jargon File", "command line option"}.isdisjoint(names[:8])
