"""Tests against ArcadeDB, a real Bolt server."""

import subprocess
import sys
from dataclasses import astuple, replace
from pathlib import Path

import pytest

from learnbench import GraphStore, LearnbenchError
from learnbench.edukg import neo4j_writer
from tests.helpers import find_free_port, make_sample_graph, wait_until

EDGE_QUERY = "MATCH (a)-[r]->(b) RETURN coalesce(a.id, a.uri), type(r), b.uri, r.weight"
NAME_QUERY = "MATCH (n) RETURN n.name"
SERVER_SCRIPT = """
import pathlib, sys, arcadedb

server = arcadedb.create_server(root_path="db", root_password="long-secret", config={config})
server.start()
server.create_database("course")
pathlib.Path("ready").touch()
sys.stdin.read()
"""


@pytest.fixture
def bolt_uri(monkeypatch):
    config = {
        "host": "127.0.0.1",
        "http_port": find_free_port(),
        "bolt_host": "127.0.0.1",
        "bolt_port": find_free_port(),
        "server_plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
    }
    monkeypatch.setenv("NEO4J_USERNAME", "root")
    monkeypatch.setenv("NEO4J_PASSWORD", "long-secret")
    monkeypatch.setenv("NEO4J_DATABASE", "course")
    command = [sys.executable, "-c", SERVER_SCRIPT.format(config=config)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as server:
        try:
            wait_until(Path("ready").exists)
            yield f"bolt://127.0.0.1:{config['bolt_port']}"
        finally:
            server.kill()


def get_edge_rows(*graphs):
    return sorted(astuple(edge) for graph in graphs for edge in graph.edges)


def test_graph_is_written_in_one_transaction(bolt_uri, build_graph, monkeypatch):
    def run_query(query):
        with neo4j_writer.open_session(bolt_uri) as session:
            return sorted(tuple(row) for row in session.run(query).values())

    built_graph = build_graph(neo4j=bolt_uri)
    first_graph, second_graph = make_sample_graph(), make_sample_graph("second")
    neo4j_writer.write_graph(bolt_uri, first_graph)
    neo4j_writer.write_graph(bolt_uri, second_graph)
    assert run_query(EDGE_QUERY) == get_edge_rows(built_graph, first_graph, second_graph)
    names = {name for (name,) in run_query(NAME_QUERY)}
    assert {first_graph.name, *(node.name for node in first_graph.nodes)} <= names

    one_node_graphs = [
        replace(graph, nodes=graph.nodes[:1], links=[]) for graph in (built_graph, first_graph)
    ]
    for graph in one_node_graphs:
        neo4j_writer.write_graph(bolt_uri, graph)
    assert run_query(EDGE_QUERY) == get_edge_rows(*one_node_graphs, second_graph)
    assert len(run_query(NAME_QUERY)) == 3 + 1 + len(second_graph.nodes)

    with pytest.raises(KeyError):  # raised mid-transaction, after the old edges are deleted
        neo4j_writer.write_graph(bolt_uri, replace(second_graph, links=[("x:C++", "absent")]))
    assert run_query(EDGE_QUERY) == get_edge_rows(*one_node_graphs, second_graph)

    monkeypatch.setenv("NEO4J_PASSWORD", "wrong-secret")
    with pytest.raises(LearnbenchError, match="rejected the credentials") as error:
        build_graph(neo4j=bolt_uri, name="third")
    assert "wrong-secret" not in str(error.value)
    assert GraphStore().materials() == ["hashing"]
