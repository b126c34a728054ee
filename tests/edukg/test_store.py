import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from learnbench import GraphStore, LearnbenchError
from learnbench.edukg.store import Origin
from tests.helpers import make_sample_graph
from tests.pdf_fixtures import HASHING_SLIDES, write_slides_pdf

ORIGIN = Origin("slides.pdf", "0")
KILLED_SAVE_SCRIPT = """
import dataclasses, os, signal
from learnbench.edukg.store import GraphStore, Origin

store = GraphStore()
graph = dataclasses.replace(store.graph(*store.materials()), title="New")
store.save(graph, Origin("", "0"), before_commit=lambda: os.kill(os.getpid(), signal.SIGKILL))
"""


def test_rebuild_replaces_one_material_and_keeps_the_marks(build_graph):
    store, original_graph = GraphStore(), build_graph()
    other_graph = build_graph(write_slides_pdf("other.pdf"))
    concept = next(node for node in original_graph.nodes if node.name == "Hash table")
    store.set_mark("Ann ", concept, understood=True)
    store.set_mark("ann", concept, understood=False)
    rebuilt_graph = build_graph(write_slides_pdf(slides=[["Digests"], HASHING_SLIDES[2][1:]]))
    assert store.graph("hashing") == rebuilt_graph != original_graph
    assert store.graph("other") == other_graph
    assert store.find_slides(concept.uri) == {"other": [1, 2, 3]}

    store.remove("other")
    (mark,) = GraphStore().marks("ANN")
    assert (mark.type, mark.name) == ("did_not_understand", "Hash table")
    assert store.materials() == ["hashing"]

    Path("other_course").mkdir()
    with pytest.raises(LearnbenchError, match="from another file"):
        build_graph(write_slides_pdf("other_course/hashing.pdf"))
    with pytest.raises(LearnbenchError, match="from another file"):  # as in a concurrent build
        store.save(original_graph, ORIGIN)


def test_killed_save_leaves_the_store_unchanged():
    GraphStore().save(graph := make_sample_graph(), ORIGIN)
    process = subprocess.run([sys.executable, "-c", KILLED_SAVE_SCRIPT])
    assert process.returncode == -signal.SIGKILL
    assert GraphStore().graph(graph.name) == graph


def test_file_that_is_not_a_graph_store_is_not_modified():
    Path("notes.txt").write_text("my notes " * 50)
    with closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE other (x)")
    for path in map(Path, ("notes.txt", "other.db")):
        original_bytes = path.read_bytes()
        with pytest.raises(LearnbenchError, match="cannot be used as a graph store"):
            GraphStore(path).save(make_sample_graph(), ORIGIN)
        assert path.read_bytes() == original_bytes
