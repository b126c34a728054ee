"""Build the concept graph of a PDF, and store it."""

import hashlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from learnbench.benchmark.errors import check_name
from learnbench.benchmark.model import SettingValue
from learnbench.edukg import neo4j_writer
from learnbench.edukg.export import export_graph, validate_output_path
from learnbench.edukg.graph import ConceptGraph
from learnbench.edukg.knowledge_bases.dbpedia import Endpoints
from learnbench.edukg.pipeline import run_pipeline
from learnbench.edukg.store import GraphStore, Origin, normalize_name
from learnbench.keyphrase.pdf.reader import read_pdf


def build_graph(
    pdf: str | Path,
    *,
    kb: str = "foldoc",
    name: str | None = None,
    out: str | Path | None = None,
    store: str | Path | None = None,
    replace: bool = False,
    neo4j: str | None = None,
    top: int = 15,
    extractor: str | Path | None = None,
    weighter: str | Path | None = None,
    paper: bool = False,
    settings: Mapping[str, SettingValue] | None = None,
    endpoints: Mapping[str, str | float] | None = None,
    device: str = "auto",
    report: Callable[[str], None] = lambda _: None,
) -> ConceptGraph:
    """Build and store the concept graph of a PDF of slides. A failure leaves the store unchanged.

    Args:
        kb: "foldoc", which works offline, or "dbpedia", which sends the keyphrases to Spotlight.
        name: the material's name. Default: the PDF's file name without its extension.
        out: also export the graph to this `.graphml` or `.json` file.
        store: the path of the graph store. Default: graphs.db in learnbench's data directory.
        replace: overwrite a material named `name` even if it was built from another file.
        neo4j: also write the graph to the server at this URI.
        top: the number of keyphrases to link.
        extractor, weighter: a model name or a `.py` file. Default: fusion-rank and fusion-weight.
        paper: default to the paper's models, sifrank-plus and sbert-harmonic.
        settings: config overrides, applied to every stage whose config has the key.
        endpoints: for DBpedia, the "spotlight", "sparql" and "wikipedia" URLs, and "timeout".
            A URL defaults to its environment variable, such as `LEARNBENCH_SPARQL`.
        device: "auto", "cpu" or "cuda".
        report: called with a progress message at the start of every stage.
    """
    check_name("knowledge base", kb, ("dbpedia", "foldoc"))
    for key in endpoints or {}:
        check_name("endpoint", key, vars(Endpoints()))
    pdf_path, graph_store = Path(pdf).expanduser(), GraphStore(store)
    name = normalize_name("material", pdf_path.stem if name is None else name)
    output_path = validate_output_path(out) if out else None
    report("reading the PDF")
    pdf_text = read_pdf(pdf_path)
    origin = Origin(str(pdf_path.resolve()), hashlib.sha256(pdf_path.read_bytes()).hexdigest())
    graph_store.check_name_available(name, origin, replace=replace)
    if neo4j:
        neo4j_writer.create_constraints(neo4j)
    graph = run_pipeline(
        pdf_text,
        name,
        kb=kb,
        keyphrase_count=top,
        extractor=extractor or ("sifrank-plus" if paper else "fusion-rank"),
        weighter=weighter or ("sbert-harmonic" if paper else "fusion-weight"),
        settings=settings or {},
        endpoints=Endpoints(**{**_read_endpoint_variables(), **(endpoints or {})}),  # type: ignore[arg-type]
        device=device,
        report=report,
    )

    def write_exports() -> None:
        if neo4j:
            neo4j_writer.write_graph(neo4j, graph)
        if output_path:
            export_graph(graph, output_path)

    graph_store.save(graph, origin, replace=replace, before_commit=write_exports)
    return graph


def _read_endpoint_variables() -> dict[str, str]:
    names = ("spotlight", "sparql", "wikipedia")
    return {name: url for name in names if (url := os.environ.get(f"LEARNBENCH_{name.upper()}"))}
