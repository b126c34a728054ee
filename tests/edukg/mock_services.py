"""Mocks of Spotlight, Wikipedia and DBpedia on loopback. Oxigraph evaluates the SPARQL queries."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import requests

DBR = "http://dbpedia.org/resource/"  # DBpedia's usual prefix for resources
LINKS = {
    "Hash_table": ["Hash_function", "C++", "O'Reilly", "%3Cscript%3E", "World", "File:A.png"],
    "Hash_function": ["Hash_table", "Digest_(computing)"],
    "C++": ["Hash_table"],
    **{f"Town_{index}": ["World"] for index in range(9)},
}
TRIPLES = "\n".join(
    [
        *(
            f"<{DBR}{source}> <http://dbpedia.org/ontology/wikiPageWikiLink> <{DBR}{target}> ."
            for source, targets in LINKS.items()
            for target in targets
        ),
        f"<{DBR}Hash_table> <http://purl.org/dc/terms/subject> <{DBR}Category:Hashing> .",
        f"<{DBR}Category:Salt> <http://www.w3.org/2004/02/skos/core#broader> "
        f"<{DBR}Category:Hashing> .",
    ]
)
INTRODUCTIONS = {
    "Hash table": "A hash table maps keys to values. <b>Fast</b> & *simple*.",
    "Hash function": "A hash function turns a key into a number.",
    "C++": "A language with a hash table.",
    "O'Reilly": "A publisher.",
    "Checksum": "A number made from data.",
    "World": "Everything.",
}
REDIRECTS = {"Digest (computing)": "Checksum"}


def make_resource(name, final_score, contextual_score):
    scores = {"@finalScore": final_score, "@contextualScore": contextual_score}
    return {"@label": name, "@uri": name, **scores}


RESOURCES_BY_SURFACE_FORM = {
    "hash table": [
        make_resource("Hashish", "2.8E-8", "0.9"),
        make_resource("Hash_table", "0.99", "0.75"),
    ],
    "hash function": make_resource("Hash_function", "1.0", "0.5"),  # a single result has no list
}


class ReceivedRequest(NamedTuple):
    service: str
    parameters: dict[str, str]
    time: float


class MockServices(ThreadingHTTPServer):
    """Serves every service under /NAME.

    `overrides[service]` is a queue with one function per upcoming request. The function maps the
    normal response body to (status, headers, body).
    """

    def __init__(self, oxigraph_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.oxigraph_url, self.received_requests = oxigraph_url, []
        self.overrides = {"spotlight": [], "sparql": [], "wikipedia": []}
        self.endpoints = {
            name: f"http://127.0.0.1:{self.server_port}/{name}" for name in self.overrides
        }

    def handle_error(self, *_):
        """Ignore the broken pipe after a client timeout."""

    def handle_spotlight(self, parameters):
        surface_forms = [
            {"@name": name, "resource": resources}
            for name, resources in RESOURCES_BY_SURFACE_FORM.items()
            if name in parameters["text"].lower()
        ]
        annotation = {"@text": parameters["text"]}
        if surface_forms:
            annotation["surfaceForm"] = surface_forms if surface_forms[1:] else surface_forms[0]
        return {"annotation": annotation}

    def handle_sparql(self, parameters):
        headers = {"Accept": "application/sparql-results+json"}
        return requests.post(self.oxigraph_url, data=parameters, headers=headers, timeout=30).json()

    def handle_wikipedia(self, parameters):
        """Return two introductions per response, and a continuation for the remaining titles."""
        titles, start = parameters["titles"].split("|"), int(parameters.get("excontinue", 0))
        pages = []
        for index, title in enumerate(REDIRECTS.get(title, title) for title in titles):
            pages.append({"title": title})
            if title not in INTRODUCTIONS:
                pages[-1]["invalid" if "<" in title else "missing"] = True
            elif start <= index < start + 2:
                pages[-1]["extract"] = INTRODUCTIONS[title]
        redirects = [
            {"from": source, "to": target}
            for source, target in REDIRECTS.items()
            if source in titles
        ]
        body = {"query": {"redirects": redirects, "pages": pages}}
        if start + 2 < len(titles):
            body["continue"] = {"excontinue": start + 2, "continue": "||"}
        return body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        form_data = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        service, parameters = url.path.split("/")[1], dict(parse_qsl(form_data or url.query))
        self.server.received_requests.append(ReceivedRequest(service, parameters, time.monotonic()))
        body = getattr(self.server, f"handle_{service}")(parameters)
        overrides = self.server.overrides[service]
        status, headers, body = overrides.pop(0)(body) if overrides else (200, {}, body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def make_override(body, status=200, headers=None):
    """Return an override that sends a fixed response."""
    return lambda _: (status, headers or {}, body)


def assert_complete_graph(graph):
    """Assert that `graph` has everything that the mocks offer. Return its nodes by name."""
    nodes = {node.name: node for node in graph.nodes}
    assert {name: node.kind for name, node in nodes.items()} == {
        **dict.fromkeys(["Hash table", "Hash function"], "identified"),
        **dict.fromkeys(["C++", "O'Reilly", "<script>", "Digest (computing)"], "related"),
        "Hashing": "category",
    }
    assert nodes["Digest (computing)"].abstract == "A number made from data."
    assert nodes["O'Reilly"].abstract == "A publisher."
    assert (f"{DBR}Hash_function", f"{DBR}Hash_table") in graph.links
    assert len(graph.links) == 7
    return nodes
