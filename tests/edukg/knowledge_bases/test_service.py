"""The response cache, and the Spotlight, Wikipedia and SPARQL clients."""

import json
import time

from learnbench.edukg.knowledge_bases import sparql, spotlight, wikipedia
from learnbench.edukg.knowledge_bases.service import CACHE_TTL
from tests.edukg.mock_services import DBR, make_override


def test_cache_is_per_item_and_expires(make_service, monkeypatch):
    service, batches = make_service("wikipedia"), []

    def fetch_batch(items):
        batches.append(list(items))
        return dict.fromkeys(items, "")

    def fetch_items(*items):
        return service.fetch_cached("test", items, fetch_batch, batch_size=2)

    assert fetch_items("a", "b", "c") == {"a": "", "b": "", "c": ""}
    assert fetch_items("b", "d") == {"b": "", "d": ""}
    monkeypatch.setattr("cachelib.file.time", lambda: time.time() + CACHE_TTL.total_seconds() + 1)
    fetch_items("a")
    assert batches == [["a", "b"], ["c"], ["d"], ["a"]]


def test_spotlight_returns_one_candidate_or_none(make_service):
    service = make_service("spotlight")
    expected_candidate = ("hash function", "Hash_function", 0.5)
    assert spotlight.fetch_candidates(service, ["hash function"]) == [expected_candidate]
    assert spotlight.fetch_candidates(service, ["tea"]) == []
    assert spotlight.fetch_candidates(service, []) == []


def test_recorded_responses_are_parsed(services, make_service, data_mirror):
    def read_recording(name):
        return json.loads((data_mirror / "edukg/responses" / name).read_text())

    def replay_responses(service_name, *bodies):
        services.overrides[service_name] += map(make_override, bodies)
        return make_service(service_name)

    body = read_recording("spotlight/candidates_single_surface_form.json")
    ((_, name, score),) = spotlight.fetch_candidates(replay_responses("spotlight", body), ["Delft"])
    assert (name, round(score, 3)) == ("Technische_Universiteit_Delft", 0.999)

    body = read_recording("mediawiki/Sealand_Dynasty.json")
    service = replay_responses("wikipedia", body, {"query": {}})
    introductions = wikipedia.fetch_introductions(service, ["Sealand_Dynasty"])
    assert "Sealand" in introductions["Sealand_Dynasty"]

    cassette = read_recording("sparql/dbpedia_select_as_json_via_post_url_encoded.json")
    service = replay_responses("sparql", cassette[0]["response"]["body"])
    assert len(sparql.select_rows(service, "SELECT ?s WHERE { ?s <a:b> ?o }", "?s", [])) == 3


def test_iris_are_escaped_in_sparql_queries(make_service):
    names = ["C++", "O'Reilly", 'a> } ?s ?p "x"\n<script>', "Café_(a)"]
    iris = [DBR + name for name in names]
    query = "SELECT ?s WHERE { VALUES ?s { $IRIS } }"
    rows = sparql.select_rows(make_service("sparql"), query, "?s", iris)
    assert {row["s"] for row in rows} == set(map(sparql.escape_iri, iris))
    assert sparql.escape_iri(iris[3]) == iris[3]
