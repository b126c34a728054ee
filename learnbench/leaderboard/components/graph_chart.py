"""Plot a concept graph with Altair, which loads no remote resources."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import networkx as nx
import pandas as pd

from learnbench.edukg.graph import Concept, ConceptGraph

NODE_TYPE_LABELS = {"identified": "In the slides", "related": "Related", "category": "Category"}
SELECTION_NAME = "selected_node"
_COLORS = ["#0072b2", "#e69f00", "#009e73"]
_SHAPES = ["circle", "diamond", "square"]
_ANCHOR_URI = ""


def build_graph_chart(
    graph: ConceptGraph, nodes: Sequence[Concept], selected_node: Concept, text_color: str
) -> alt.LayerChart:
    """Plot `nodes` and the links between them. A node's area increases with its weight."""
    uris = {node.uri for node in nodes}
    links = [link for link in graph.links if uris.issuperset(link)]
    positions = _compute_layout([node.uri for node in nodes], links)
    node_frame = pd.DataFrame(
        {
            "uri": node.uri,
            "name": node.name,
            "type": NODE_TYPE_LABELS[node.kind],
            "weight": node.weight,
            "stroke_width": 3 if node == selected_node else 0,
            "x": positions[node.uri][0],
            "y": positions[node.uri][1],
        }
        for node in nodes
    )
    edge_frame = pd.DataFrame(
        [[*positions[source], *positions[target]] for source, target in links],
        columns=["x", "y", "x2", "y2"],
    )
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-1.25, 1.25], nice=False))
    y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[-1.15, 1.1], nice=False))
    types = list(NODE_TYPE_LABELS.values())
    legend = alt.Legend(orient="top", title=None, symbolStrokeWidth=0)
    edges = (
        alt.Chart(edge_frame)
        .mark_rule(color="#999999", opacity=0.5)
        .encode(x, y, x2="x2:Q", y2="y2:Q")
    )
    markers = (
        alt.Chart(node_frame)
        .mark_point(filled=True, opacity=1, stroke=text_color, cursor="pointer")
        .encode(
            x,
            y,
            size=alt.Size("weight:Q", scale=alt.Scale(zero=False, range=[70, 900]), legend=None),
            color=alt.Color("type:N", scale=alt.Scale(domain=types, range=_COLORS), legend=legend),
            shape=alt.Shape("type:N", scale=alt.Scale(domain=types, range=_SHAPES), legend=legend),
            strokeWidth=alt.StrokeWidth("stroke_width:Q", scale=None),
            tooltip=["name:N", "type:N", alt.Tooltip("weight:Q", format=".2f")],
            description="name:N",
        )
        .add_params(alt.selection_point(SELECTION_NAME, fields=["uri"], empty=False, toggle=False))
    )
    labels = (
        alt.Chart(node_frame)
        .mark_text(dy=23, fontSize=12, limit=150, color=text_color, aria=False)
        .encode(x, y, text="name:N")
    )
    return alt.LayerChart(layer=[edges, labels, markers], height=600)


def _compute_layout(uris: Sequence[str], links: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Return each node's position. A temporary anchor node joins the disconnected components."""
    network: Any = nx.Graph()
    network.add_weighted_edges_from((_ANCHOR_URI, uri, 1.3) for uri in uris)
    network.add_weighted_edges_from((source, target, 1.0) for source, target in links)
    positions = nx.kamada_kawai_layout(network)
    del positions[_ANCHOR_URI]
    return nx.rescale_layout_dict(positions)
