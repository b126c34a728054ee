"""Export a concept graph as GraphML or JSON."""

import io
import json
from pathlib import Path
from typing import Any

import networkx as nx

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.filesystem import write_atomically
from learnbench.edukg.graph import FORMAT_VERSION, ConceptGraph


def serialize_graphml(graph: ConceptGraph) -> bytes:
    digraph: Any = nx.DiGraph()
    digraph.graph.update(format=FORMAT_VERSION, **graph.made_by)
    digraph.add_node(
        graph.uri, label="LearningMaterial", kind="material", name=graph.name, title=graph.title
    )
    for node in graph.nodes:
        slides = " ".join(map(str, node.slides))
        digraph.add_node(node.uri, **vars(node) | {"label": node.label, "slides": slides})
    for edge in graph.edges:
        digraph.add_edge(edge.source, edge.target, type=edge.type, weight=edge.weight)
    nx.write_graphml(digraph, buffer := io.BytesIO())
    return buffer.getvalue()


def serialize_json(graph: ConceptGraph) -> bytes:
    document = {"format": FORMAT_VERSION, "uri": graph.uri, **vars(graph), "edges": graph.edges}
    del document["links"]
    return json.dumps(document, default=vars, indent=1).encode()


SERIALIZERS = {".graphml": serialize_graphml, ".json": serialize_json}


def validate_output_path(output_path: str | Path) -> Path:
    path = Path(output_path).expanduser()
    if path.suffix.lower() not in SERIALIZERS or path.is_dir():
        raise LearnbenchError(f"{path}: the output must be a file that ends in .graphml or .json.")
    return path


def export_graph(graph: ConceptGraph, out: str | Path) -> None:
    """Write `graph` to the file `out`, whose extension selects GraphML or JSON."""
    path = validate_output_path(out)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(SERIALIZERS[path.suffix.lower()](graph))
