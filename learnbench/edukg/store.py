"""The graph store: the concept graphs of a course and its learners' marks, in one SQLite file."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from learnbench.benchmark.errors import DataError, LearnbenchError, check_name
from learnbench.benchmark.filesystem import check_format_version, get_data_directory
from learnbench.edukg.graph import FORMAT_VERSION, Concept, ConceptGraph

UNDERSTAND, DID_NOT_UNDERSTAND = "understand", "did_not_understand"
_APPLICATION_ID = 0x4C424B47  # distinguishes a graph store from other SQLite files
_MAX_NAME_LENGTH = 200
_MATERIAL_COLUMN = "material TEXT NOT NULL REFERENCES materials ON DELETE CASCADE"
_SCHEMA = [
    """CREATE TABLE materials (name TEXT PRIMARY KEY, source TEXT, digest TEXT,
        title TEXT, made_by TEXT, keyphrases TEXT, slides TEXT)""",
    f"""CREATE TABLE nodes ({_MATERIAL_COLUMN}, uri TEXT, name TEXT, kind TEXT, weight REAL,
        abstract TEXT, url TEXT, slides TEXT, PRIMARY KEY (material, uri))""",
    f"""CREATE TABLE edges ({_MATERIAL_COLUMN}, source TEXT, type TEXT, target TEXT, weight REAL,
        PRIMARY KEY (material, source, target))""",
    # A mark is kept when its concept's materials are deleted, so the row also stores the name.
    """CREATE TABLE marks (learner TEXT, type TEXT, uri TEXT, name TEXT,
        PRIMARY KEY (learner, uri))""",
    "CREATE INDEX by_uri ON nodes (uri)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]


@dataclass(frozen=True)
class Origin:
    """The path and the SHA-256 of the file that a graph was built from."""

    source: str
    digest: str


@dataclass(frozen=True)
class Mark:
    """An edge from a learner to a concept."""

    learner: str
    type: str  # UNDERSTAND or DID_NOT_UNDERSTAND
    uri: str
    name: str  # the concept's name


def normalize_name(category: str, name: str) -> str:
    """Collapse the whitespace in a material's or a learner's name, and validate the result."""
    name = " ".join(name.split())
    is_printable = re.sub("[\u200c\u200d]", "", name).isprintable()  # allows zero-width joiners
    if not (is_printable and 0 < len(name) <= _MAX_NAME_LENGTH):
        raise LearnbenchError(
            f"A {category}'s name must have 1 to {_MAX_NAME_LENGTH} printable characters."
        )
    return name


class GraphStore:
    """Stores graphs by material name. Materials share concepts by URI. Every write is atomic."""

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path).expanduser() if path else get_data_directory() / "graphs.db"

    def materials(self) -> list[str]:
        """Return the sorted names of the stored materials."""
        with self._open_transaction() as connection:
            rows = connection.execute("SELECT name FROM materials ORDER BY name")
            return [name for (name,) in rows]

    def graph(self, name: str) -> ConceptGraph:
        """Load the graph of the material `name`."""
        check_name("material", name, self.materials())
        with self._open_transaction() as connection:
            row = connection.execute("SELECT * FROM materials WHERE name = ?", [name]).fetchone()
            node_rows = connection.execute(
                "SELECT * FROM nodes WHERE material = ? ORDER BY weight DESC, uri", [name]
            )
            link_rows = connection.execute(
                "SELECT source, target FROM edges WHERE material = ? AND type != 'contains' "
                "ORDER BY 1, 2",
                [name],
            )
            return ConceptGraph(
                name=name,
                title=row["title"],
                **{key: json.loads(row[key]) for key in ("made_by", "keyphrases", "slides")},
                nodes=[*map(_parse_concept, node_rows)],
                links=[(source, target) for source, target in link_rows],
            )

    def find_slides(self, uri: str) -> dict[str, list[int]]:
        """Return the numbers of the slides that mention the concept `uri`, by material name."""
        query = "SELECT material, slides FROM nodes WHERE uri = ? AND slides != '[]' ORDER BY 1"
        with self._open_transaction() as connection:
            rows = connection.execute(query, [uri])
            return {material: json.loads(slides) for material, slides in rows}

    def check_name_available(self, name: str, origin: Origin, *, replace: bool) -> None:
        """Raise the error that `save` would raise, before the graph is built."""
        with self._open_transaction() as connection:
            if not replace:
                _check_origin(connection, name, origin)

    def save(
        self,
        graph: ConceptGraph,
        origin: Origin,
        *,
        replace: bool = False,
        before_commit: Callable[[], None] = lambda: None,
    ) -> None:
        """Replace the material `graph.name`, keeping all marks.

        An exception from `before_commit` rolls the transaction back.
        """
        json_columns = map(json.dumps, (graph.made_by, graph.keyphrases, graph.slides))
        node_rows = [
            vars(node) | {"slides": json.dumps(node.slides), "material": graph.name}
            for node in graph.nodes
        ]
        with self._open_transaction(write=True) as connection:
            if not replace:
                _check_origin(connection, graph.name, origin)
            connection.execute("DELETE FROM materials WHERE name = ?", [graph.name])
            material_row = graph.name, origin.source, origin.digest, graph.title, *json_columns
            connection.execute("INSERT INTO materials VALUES (?, ?, ?, ?, ?, ?, ?)", material_row)
            connection.executemany(
                "INSERT INTO nodes VALUES (:material, :uri, :name, :kind, :weight, :abstract, "
                ":url, :slides)",
                node_rows,
            )
            edge_rows = [
                (graph.name, edge.source, edge.type, edge.target, edge.weight)
                for edge in graph.edges
            ]
            connection.executemany("INSERT INTO edges VALUES (?, ?, ?, ?, ?)", edge_rows)
            before_commit()

    def remove(self, name: str) -> None:
        """Delete the material `name`, keeping all marks."""
        check_name("material", name, self.materials())
        with self._open_transaction(write=True) as connection:
            connection.execute("DELETE FROM materials WHERE name = ?", [name])

    def set_mark(self, learner: str, concept: Concept, *, understood: bool) -> None:
        """Replace the mark of `learner` on `concept`. Learner names are case-insensitive."""
        mark_type = UNDERSTAND if understood else DID_NOT_UNDERSTAND
        row = _normalize_learner(learner), mark_type, concept.uri, concept.name
        with self._open_transaction(write=True) as connection:
            connection.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)", row)

    def marks(self, learner: str | None = None) -> list[Mark]:
        """Return the marks of `learner`, or of all learners if `learner` is None."""
        query = "SELECT * FROM marks WHERE :learner IS NULL OR learner = :learner"
        parameters = {"learner": None if learner is None else _normalize_learner(learner)}
        with self._open_transaction() as connection:
            rows = connection.execute(f"{query} ORDER BY name, learner", parameters)
            return [Mark(*row) for row in rows]

    @contextmanager
    def _open_transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction. Reading a missing store creates no file."""
        if write:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        database = self.path if write or self.path.exists() else ":memory:"
        try:
            with (
                closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection,
                connection,
            ):
                connection.row_factory = sqlite3.Row
                connection.execute("PRAGMA foreign_keys = ON")
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._ensure_schema(connection)
                yield connection
        except sqlite3.Error as error:
            raise DataError(
                f"{self.path} cannot be used as a graph store ({error}). Check the file and the "
                "free disk space, or pass another path to --store."
            ) from None

    def _ensure_schema(self, connection: sqlite3.Connection) -> None:
        """Create the schema in an empty database, then check the application id and version."""
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _SCHEMA:
                connection.execute(statement)
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise sqlite3.DatabaseError("the database belongs to another application")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        check_format_version(self.path, "graph", version, FORMAT_VERSION)


def _check_origin(connection: sqlite3.Connection, name: str, origin: Origin) -> None:
    """Raise if the material `name` exists, and both its path and its digest differ."""
    row = connection.execute("SELECT * FROM materials WHERE name = ?", [name]).fetchone()
    if row and origin.source != row["source"] and origin.digest != row["digest"]:
        raise LearnbenchError(
            f"The material {name!r} was built from another file. Choose another --name, or pass "
            "--replace."
        )


def _parse_concept(row: sqlite3.Row) -> Concept:
    fields = dict(row) | {"slides": json.loads(row["slides"])}
    del fields["material"]
    return Concept(**fields)


def _normalize_learner(name: str) -> str:
    return normalize_name("learner", name).casefold()
