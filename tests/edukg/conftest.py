import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

import learnbench
from learnbench.edukg.knowledge_bases.service import Service
from tests.edukg.mock_services import TRIPLES, MockServices
from tests.helpers import find_free_port, wait_until
from tests.mock_http import serve_in_thread
from tests.pdf_fixtures import write_slides_pdf


@pytest.fixture(scope="session")
def oxigraph_url():
    """Start a SPARQL server that contains TRIPLES."""
    address = f"127.0.0.1:{find_free_port()}"
    executable = Path(sys.executable).with_name("oxigraph")
    server = subprocess.Popen([executable, "serve", "--bind", address])

    def try_upload_triples():
        with suppress(requests.ConnectionError):
            headers = {"Content-Type": "application/n-triples"}
            return requests.post(f"http://{address}/store?default", TRIPLES, headers=headers).ok

    try:
        wait_until(try_upload_triples)
        yield f"http://{address}/query"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def services(oxigraph_url, monkeypatch):
    monkeypatch.setattr("learnbench.benchmark.http_client.BACKOFF_SECONDS", 0)
    monkeypatch.setattr("learnbench.edukg.knowledge_bases.dbpedia.DBpedia.max_in_degree", 5)
    with serve_in_thread(MockServices(oxigraph_url)) as server:
        yield server


@pytest.fixture
def make_service(services):
    return lambda name: Service(name, services.endpoints[name], f"--{name}", 30)


@pytest.fixture
def build_graph(services, tiny_encoder, tagger, monkeypatch):
    """Return `learnbench.build_graph`, with defaults for the mock services and a tiny encoder."""
    # The similarities of a randomly initialized encoder are meaningless.
    monkeypatch.setattr("learnbench.edukg.knowledge_bases.linker.MIN_SIMILARITY", -1)

    def build_graph(pdf=None, *, timeout=30, **options):
        defaults = {
            "kb": "dbpedia",
            "extractor": "first-seen",
            "settings": {"encoder": tiny_encoder("bert")},
            "endpoints": services.endpoints | {"timeout": timeout},
        }
        return learnbench.build_graph(pdf or write_slides_pdf(), **defaults | options)

    return build_graph
