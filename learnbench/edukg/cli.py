"""The `learnbench graph` commands."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import learnbench
from learnbench.benchmark.cli.options import Device, Settings, parse_settings

graph_app = Typer(no_args_is_help=True, help="Build, list and export concept graphs of slides.")

StoreOption = Annotated[
    Path | None, Option(metavar="FILE", help="The graph store. Default: in the data directory.")
]
MaterialArgument = Annotated[str, Argument(metavar="NAME", help="The name of a stored material.")]
ModelOption = Annotated[str | None, Option(metavar="NAME", help="A model name or a .py file.")]
ServiceURL = Annotated[
    str | None, Option(metavar="URL", help="Default: $LEARNBENCH_<OPTION>, or the public service.")
]
_MAX_PRINTED_CONCEPTS = 10


def register(app: Typer) -> None:
    app.add_typer(graph_app, name="graph")


@graph_app.command("build")
def build_graph(
    pdf: Annotated[Path, Argument(metavar="PDF")],
    kb: Annotated[
        str, Option(metavar="NAME", help="foldoc (offline), or dbpedia (sends the keyphrases).")
    ] = "foldoc",
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also export to a .graphml or .json file.")
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Default: the PDF's file name.")
    ] = None,
    store: StoreOption = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite a material built from another file.")
    ] = False,
    neo4j: Annotated[
        str | None,
        Option("--neo4j", metavar="URI", help="Also write to Neo4j. Needs NEO4J_PASSWORD."),
    ] = None,
    top: Annotated[int, Option(metavar="N", help="The number of keyphrases to link.")] = 15,
    extractor: ModelOption = None,
    weighter: ModelOption = None,
    paper: Annotated[bool, Option("--paper", help="Use sifrank-plus and sbert-harmonic.")] = False,
    settings: Settings = None,
    spotlight: ServiceURL = None,
    sparql: ServiceURL = None,
    wikipedia: ServiceURL = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", min=0.01, help="Per web service request.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Build the concept graph of a PDF of slides, and store it."""
    from learnbench.benchmark.execution.progress import show_status_line

    endpoints = {
        "spotlight": spotlight,
        "sparql": sparql,
        "wikipedia": wikipedia,
        "timeout": timeout,
    }
    with redirect_stdout(sys.stderr), show_status_line() as report:
        graph = learnbench.build_graph(
            pdf,
            kb=kb,
            name=name,
            out=out,
            store=store,
            replace=replace,
            neo4j=neo4j,
            top=top,
            extractor=extractor,
            weighter=weighter,
            paper=paper,
            settings=parse_settings(settings),
            endpoints={key: value for key, value in endpoints.items() if value},
            device=device,
            report=report,
        )
    print(f"Stored {graph.summary}.")
    for node in graph.concepts[:_MAX_PRINTED_CONCEPTS]:
        suffix = " (related)" if node.kind == "related" else ""
        print(f"{node.weight:7.3f}  {node.name}{suffix}")
    print("Next: run learnbench leaderboard, and open the Concept graphs page.", file=sys.stderr)


@graph_app.command("list")
def list_graphs(store: StoreOption = None) -> None:
    """List the stored materials."""
    graph_store = learnbench.GraphStore(store)
    summaries = [graph_store.graph(name).summary for name in graph_store.materials()]
    empty_message = f"{graph_store.path} has no graph yet. Run: learnbench graph build PDF"
    print("\n".join(summaries) or empty_message)


@graph_app.command("export")
def export_graph(
    name: MaterialArgument,
    out: Annotated[Path, Option(metavar="FILE", help="A .graphml or .json file.")],
    store: StoreOption = None,
) -> None:
    """Write a stored graph to a file."""
    learnbench.export_graph(learnbench.GraphStore(store).graph(name), out)


@graph_app.command("remove")
def remove_graph(name: MaterialArgument, store: StoreOption = None) -> None:
    """Delete a stored graph. Learners' marks are kept."""
    learnbench.GraphStore(store).remove(name)
