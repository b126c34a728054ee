"""Write a concept graph to Neo4j. All values are passed as query parameters."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from learnbench.benchmark.errors import LearnbenchError
from learnbench.edukg.graph import ConceptGraph

_KEY_PROPERTIES = {"LearningMaterial": "id", "Concept": "uri", "Category": "uri"}
_EDGE_LABELS = {  # edge type: (source label, target label)
    "contains": ("LearningMaterial", "Concept"),
    "related_to": ("Concept", "Concept"),
    "belongs_to": ("Concept", "Category"),
}


@contextmanager
def open_session(uri: str) -> Iterator[neo4j.Session]:
    """Connect with NEO4J_USERNAME, NEO4J_PASSWORD and the optional NEO4J_DATABASE."""
    if "@" in uri:
        raise LearnbenchError(
            "Remove the credentials from the --neo4j URI. Set NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    if (password := os.environ.get("NEO4J_PASSWORD")) is None:
        raise LearnbenchError("--neo4j needs a password. Set the variable NEO4J_PASSWORD.")
    logging.getLogger("neo4j").setLevel(logging.ERROR)
    credentials = os.environ.get("NEO4J_USERNAME", "neo4j"), password
    try:
        with (
            neo4j.GraphDatabase.driver(uri, auth=credentials, telemetry_disabled=True) as driver,
            driver.session(database=os.environ.get("NEO4J_DATABASE")) as session,
        ):
            yield session
    except AuthError:
        raise LearnbenchError(
            f"Neo4j at {uri} rejected the credentials. Check NEO4J_USERNAME and NEO4J_PASSWORD."
        ) from None
    except (DriverError, Neo4jError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise LearnbenchError(
            f"Neo4j at {uri} failed ({cause}). Check the URI; an example is bolt://localhost:7687."
        ) from None


def create_constraints(uri: str) -> None:
    """Create the uniqueness constraints, which Neo4j forbids in a transaction that writes data."""
    with open_session(uri) as session:
        for label, key in _KEY_PROPERTIES.items():
            query = f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
            session.run(query).consume()


def write_graph(uri: str, graph: ConceptGraph) -> None:
    """Replace the material's edges and delete newly orphaned nodes, in one transaction."""
    with open_session(uri) as session:
        session.execute_write(_replace_material, graph)


def _replace_material(transaction: neo4j.ManagedTransaction, graph: ConceptGraph) -> None:
    def run_query(query: str, rows: Any = None) -> list[Any]:
        return transaction.run(query, rows=rows, material=graph.uri).value()

    match_edges = f"MATCH ()-[r:{'|'.join(_EDGE_LABELS)}]->(n) WHERE r.material = $material"
    previous_uris = run_query(f"{match_edges} RETURN DISTINCT n.uri")
    run_query(f"{match_edges} DELETE r")
    properties = {"name": graph.name, "title": graph.title, **graph.made_by}
    run_query("MERGE (n:LearningMaterial {id: $material}) SET n += $rows", properties)
    for label in ("Concept", "Category"):
        run_query(
            f"UNWIND $rows AS row MERGE (n:{label} {{uri: row.uri}}) "
            "SET n.name = row.name, n.abstract = row.abstract, n.url = row.url",
            [vars(node) for node in graph.nodes if node.label == label],
        )
    for edge_type, (source_label, target_label) in _EDGE_LABELS.items():
        run_query(
            "UNWIND $rows AS row "
            f"MATCH (a:{source_label} {{{_KEY_PROPERTIES[source_label]}: row.source}}) "
            f"MATCH (b:{target_label} {{uri: row.target}}) "
            f"CREATE (a)-[:{edge_type} {{material: $material, weight: row.weight}}]->(b)",
            [vars(edge) for edge in graph.edges if edge.type == edge_type],
        )
    for label in ("Concept", "Category"):
        run_query(
            f"UNWIND $rows AS uri MATCH (n:{label} {{uri: uri}}) WHERE NOT (n)--() DELETE n",
            previous_uris,
        )
