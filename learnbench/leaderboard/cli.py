"""`learnbench leaderboard`: start the Streamlit server."""

import os
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

from learnbench.benchmark.errors import LearnbenchError
from learnbench.edukg.cli import StoreOption

DEFAULT_ADDRESS = "127.0.0.1"
DEFAULT_PORT = 8501


def build_server_command(
    port: int = DEFAULT_PORT,
    results_directory: str | Path = "results",
    store_path: Path | None = None,
    *,
    address: str = DEFAULT_ADDRESS,
    is_writable: bool | None = None,
) -> list[str]:
    """Return the argument list of the server process.

    `is_writable` allows uploads and learners' marks. None allows them on a loopback `address` only.
    """
    from learnbench.edukg.store import GraphStore

    streamlit_options = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",  # also disables the prompt for an email address
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "runner.postScriptGC": "false",  # a full collection would traverse every cached record
        "client.toolbarMode": "minimal",
        "theme.light.primaryColor": "#0072b2",
        "theme.dark.primaryColor": "#2b8cc4",
    }
    if is_writable is None:
        is_writable = _is_loopback(address)
    if not is_writable:
        streamlit_options |= {"server.maxUploadSize": 1, "client.showErrorDetails": "none"}
    return [
        *(sys.executable, "-P", "-m", "learnbench.leaderboard.server"),
        *("run", str(Path(__file__).with_name("app.py"))),
        *(f"--{name}={value}" for name, value in streamlit_options.items()),
        "--",
        f"--results={Path(results_directory).expanduser().absolute()}",
        f"--store={GraphStore(store_path).path.absolute()}",
        *(["--writable"] if is_writable else []),
    ]


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ip_address(address).is_loopback
    return address == "localhost"


def _check_port_available(address: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise LearnbenchError(
            f"Cannot listen on port {port} of {address} ({cause}). "
            "Choose another with --port, or check --address."
        ) from None


def register(app: typer.Typer) -> None:
    @app.command("leaderboard")
    def serve_leaderboard(
        port: Annotated[int, typer.Option(metavar="N", min=1, max=65535)] = DEFAULT_PORT,
        results_directory: Annotated[
            Path, typer.Option("--results", metavar="DIR", help="The directory of your records.")
        ] = Path("results"),
        store: StoreOption = None,
        address: Annotated[
            str,
            typer.Option(
                metavar="IP", help="The address to listen on. 0.0.0.0 accepts remote connections."
            ),
        ] = DEFAULT_ADDRESS,
        is_writable: Annotated[
            bool | None,
            typer.Option(
                "--writable/--read-only",
                help="Allow uploads and learners' marks. By default, only on a loopback address.",
                show_default=False,
            ),
        ] = None,
    ) -> None:
        """Browse the published results, your results, and your concept graphs."""
        _check_port_available(address, port)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # small matrix products run faster
        command = build_server_command(
            port, results_directory, store, address=address, is_writable=is_writable
        )
        os.execv(sys.executable, command)
