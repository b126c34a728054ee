"""The Concept graphs page: upload slides, explore a graph, mark concepts, and count the marks."""

import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.reporting.escaping import escape_markdown
from learnbench.edukg.export import SERIALIZERS
from learnbench.edukg.graph import Concept, ConceptGraph
from learnbench.edukg.store import DID_NOT_UNDERSTAND, UNDERSTAND, GraphStore
from learnbench.leaderboard.components.charts import get_text_color
from learnbench.leaderboard.components.graph_chart import (
    NODE_TYPE_LABELS,
    SELECTION_NAME,
    build_graph_chart,
)

_KNOWLEDGE_BASE_LABELS = {
    "foldoc": "FOLDOC: computing courses, on this machine",
    "dbpedia": "DBpedia: any subject, but the keyphrases go to an outside service",
}
_MARK_LABELS = {UNDERSTAND: "Understood", DID_NOT_UNDERSTAND: "Did not understand"}
_MAX_NODE_COUNT = 100
_MAX_RELATED_CONCEPT_COUNT = 5  # listed under each concept that was not understood
_MAX_ERROR_LENGTH = 600


def render_page(store_path: Path | None, *, is_writable: bool) -> None:
    st.header("Concept graphs", anchor=False)
    store = GraphStore(store_path)
    if is_writable:
        with st.expander("Add slides", expanded=not store.materials()):
            _render_upload_form(store)
    else:
        st.caption("This leaderboard is read-only: uploads and learners' marks are disabled.")
    if not (material_names := store.materials()):
        if not is_writable:
            st.info("The store has no concept graph yet. Add one with `learnbench graph build`.")
        return
    graph = store.graph(st.sidebar.selectbox("Material", material_names, key="material"))
    learner = None
    if is_writable:
        learner = st.sidebar.text_input(
            "Your name", max_chars=100, key="learner", help="There are no accounts."
        ).strip()
    for suffix, serialize in SERIALIZERS.items():
        st.sidebar.download_button(f"Download {suffix}", serialize(graph), f"graph{suffix}")
    graph_tab, slides_tab, class_tab = st.tabs(["Graph", "Slides", "Class"])
    with graph_tab:
        _render_graph_tab(store, graph)
    with slides_tab:
        _render_slides_tab(store, graph, learner)
    with class_tab:
        _render_class_tab(store, graph)


def _render_upload_form(store: GraphStore) -> None:
    """Render the form, and on submission run `learnbench graph build` in a subprocess.

    The subprocess keeps torch out of the server, and isolates a crash on a malformed PDF.
    """
    uploaded_file = st.file_uploader("A PDF of slides", type="pdf")
    knowledge_base = st.radio(
        "Knowledge base",
        list(_KNOWLEDGE_BASE_LABELS),
        format_func=_KNOWLEDGE_BASE_LABELS.__getitem__,
    )
    default_name = Path(uploaded_file.name).stem if uploaded_file else ""
    entered_name = st.text_input("Name", placeholder=default_name, key="name")
    name = " ".join((entered_name or default_name).split())
    name_exists = name in store.materials()
    should_replace = name_exists and st.checkbox("Replace the stored graph of that name")
    is_disabled = not uploaded_file or (name_exists and not should_replace)
    if not (st.button("Build the graph", disabled=is_disabled) and uploaded_file):
        return
    with TemporaryDirectory() as directory, st.spinner("Building", show_time=True):
        pdf_path = Path(directory, "slides.pdf")
        pdf_path.write_bytes(uploaded_file.getvalue())
        command = [sys.executable, "-P", "-m", "learnbench", "graph", "build", str(pdf_path)]
        command += [f"--kb={knowledge_base}", f"--name={name}", f"--store={store.path}"]
        if should_replace:
            command.append("--replace")
        process = subprocess.run(command, capture_output=True, text=True, check=False)
    stderr = process.stderr.replace(str(pdf_path), uploaded_file.name)
    if process.returncode:
        error_message = stderr.rpartition("Error: ")[2][-_MAX_ERROR_LENGTH:]
        st.error(escape_markdown(error_message or "The build was killed."))
        return
    st.session_state["material"] = name
    st.success(escape_markdown(process.stdout.partition("\n")[0]))
    for line in stderr.splitlines():
        if line.startswith("Warning: "):
            st.warning(escape_markdown(line.removeprefix("Warning: ")))


def _render_graph_tab(store: GraphStore, graph: ConceptGraph) -> None:
    type_column, count_column = st.columns(2)
    node_types = type_column.pills(
        "Node types",
        list(NODE_TYPE_LABELS),
        selection_mode="multi",
        default=list(NODE_TYPE_LABELS),
        format_func=NODE_TYPE_LABELS.__getitem__,
    )
    node_count = count_column.slider("Top N by weight", 1, _MAX_NODE_COUNT, 20)
    if not (nodes := [node for node in graph.nodes if node.kind in node_types][:node_count]):
        st.info("No node has one of the selected types.")
        return
    chart_column, details_column = st.columns([5, 2])
    nodes_by_uri = {node.uri: node for node in nodes}
    node_key = f"node of {graph.name}"
    if st.session_state.get(node_key) not in nodes_by_uri:
        st.session_state[node_key] = nodes[0].uri
    selected_node = nodes_by_uri[st.session_state[node_key]]
    chart_key = f"chart of {graph.name} at {selected_node.uri}"  # a new key resets the selection

    def select_clicked_node() -> None:
        for point in st.session_state[chart_key]["selection"].get(SELECTION_NAME) or []:
            st.session_state[node_key] = point["uri"]

    chart = build_graph_chart(graph, nodes, selected_node, get_text_color())
    chart_column.altair_chart(chart, key=chart_key, on_select=select_clicked_node, width="stretch")
    with details_column:
        labels = {node.uri: f"{node.name} ({node.kind})" for node in nodes}
        st.selectbox(
            "Click a node, or choose one", labels, format_func=labels.__getitem__, key=node_key
        )
        _render_node_details(store, selected_node)


def _render_node_details(store: GraphStore, node: Concept) -> None:
    st.subheader(escape_markdown(node.name), anchor=False)
    st.caption(f"{NODE_TYPE_LABELS[node.kind]}, with weight {node.weight:.2f}")
    if node.url.startswith("https://"):
        st.link_button("Read the full article", node.url)
    st.text(_describe_mentions(store, node))
    st.container(height=320, border=False).text(node.abstract or "No abstract is available.")


def _render_slides_tab(store: GraphStore, graph: ConceptGraph, learner: str | None) -> None:
    """Render one slide's concepts. `learner` is None if read-only, or "" without a name."""
    mark_types = {mark.uri: mark.type for mark in store.marks(learner)} if learner else {}
    slide_column, review_column = st.columns([3, 2], gap="large")
    with slide_column:
        slide_count = len(graph.slides)
        slide_number = st.number_input(
            f"Slide, of {slide_count}", 1, slide_count, key=f"slide of {graph.name}"
        )
        st.container(border=True).text(graph.slides[slide_number - 1] or "This slide has no prose.")
        concepts = [node for node in graph.concepts if slide_number in node.slides]
        hint = st.empty()
        if not concepts:
            hint.caption("This slide mentions no concept of the graph.")
        if learner is None:
            st.text("\n".join(node.name for node in concepts))
            return
        if concepts and not learner:
            hint.info("Enter your name in the sidebar to mark this slide's concepts.")
        for node in concepts:
            _render_mark_buttons(store, learner, node, mark_types.get(node.uri), key_prefix="slide")
    with review_column:
        _render_review_list(store, graph, learner, mark_types)


def _render_review_list(
    store: GraphStore, graph: ConceptGraph, learner: str, mark_types: Mapping[str, str]
) -> None:
    """List the concepts that `learner` did not understand. `mark_types` is keyed by URI."""
    st.subheader("To review", anchor=False)
    concepts = [node for node in graph.concepts if mark_types.get(node.uri) == DID_NOT_UNDERSTAND]
    if not concepts:
        st.caption("Concepts that you did not understand appear here, with related concepts.")
    for node in concepts:
        with st.container(border=True):
            _render_mark_buttons(store, learner, node, DID_NOT_UNDERSTAND, key_prefix="review")
            st.text(_describe_mentions(store, node))
            for neighbor in graph.get_related_concepts(node.uri)[:_MAX_RELATED_CONCEPT_COUNT]:
                suffix = " (understood)" if mark_types.get(neighbor.uri) == UNDERSTAND else ""
                st.text(f"Related: {neighbor.name}{suffix}. {_describe_mentions(store, neighbor)}")


def _render_mark_buttons(
    store: GraphStore, learner: str, node: Concept, current_type: str | None, *, key_prefix: str
) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(node.name, width="stretch")
        for mark_type, label in _MARK_LABELS.items():
            st.button(
                label,
                key=f"{key_prefix} {mark_type} {node.uri}",
                type="primary" if mark_type == current_type else "secondary",
                disabled=not learner,
                on_click=_save_mark,
                args=(store, node, mark_type == UNDERSTAND),
            )


def _save_mark(store: GraphStore, node: Concept, is_understood: bool) -> None:
    """Save a mark under the current learner name, which may have changed since the last render."""
    try:
        store.set_mark(st.session_state["learner"], node, understood=is_understood)
    except LearnbenchError as error:
        st.error(escape_markdown(str(error)))


def _render_class_tab(store: GraphStore, graph: ConceptGraph) -> None:
    if not (marks := store.marks()):
        st.info("No learner has marked a concept yet.")
        return
    slides_by_uri = {node.uri: node.slides for node in graph.nodes}
    mark_counts = Counter((mark.uri, mark.type) for mark in marks)
    rows: list[dict[str, Any]] = [
        {
            "Concept": name,
            "Did not understand": mark_counts[uri, DID_NOT_UNDERSTAND],
            "Understood": mark_counts[uri, UNDERSTAND],
            "Slides in this material": _format_ranges(slides_by_uri.get(uri, [])),
        }
        for uri, name in {mark.uri: mark.name for mark in marks}.items()
    ]
    learner_count = len({mark.learner for mark in marks})
    st.caption(f"Learners who have marked a concept, in any material: {learner_count}")
    st.dataframe(sorted(rows, key=lambda row: row["Did not understand"], reverse=True))


def _describe_mentions(store: GraphStore, node: Concept) -> str:
    """Return a sentence that lists the slides of all materials that mention `node`."""
    locations = [
        f"{_format_ranges(slide_numbers)} of {material_name}"
        for material_name, slide_numbers in store.find_slides(node.uri).items()
    ]
    return f"Slides {'; '.join(locations)}." if locations else "No slide mentions it."


def _format_ranges(numbers: Sequence[int]) -> str:
    """Format ascending `numbers` as ranges: [1, 2, 3, 5] becomes "1-3, 5"."""
    groups = groupby(enumerate(numbers), key=lambda item: item[1] - item[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
