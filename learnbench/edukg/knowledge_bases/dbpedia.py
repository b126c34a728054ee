"""DBpedia as the knowledge base. The only text of the material that is sent is its keyphrases."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from learnbench.benchmark.weighting.knowledge_base import Neighbours
from learnbench.benchmark.weighting.material import Article
from learnbench.edukg.knowledge_bases import sparql, spotlight, wikipedia
from learnbench.edukg.knowledge_bases.linker import LinkCandidate, Linker, SimilarityFunction
from learnbench.edukg.knowledge_bases.service import Service

RESOURCE_PREFIX = "http://dbpedia.org/resource/"
CATEGORY_PREFIX = f"{RESOURCE_PREFIX}Category:"
_WIKIPEDIA_PREFIX = "https://en.wikipedia.org/wiki/"
_NON_CONCEPT_PREFIXES = (CATEGORY_PREFIX, f"{RESOURCE_PREFIX}File:", f"{RESOURCE_PREFIX}Template:")
_SUBJECT = "<http://purl.org/dc/terms/subject>"
_LINK = "<http://dbpedia.org/ontology/wikiPageWikiLink>"
_BROADER = "<http://www.w3.org/2004/02/skos/core#broader>"
_OUTGOING_QUERY = f"""SELECT DISTINCT ?s ?relation ?o WHERE {{
    {{ VALUES ?s {{ $IRIS }} ?s {_SUBJECT} ?o BIND("category" AS ?relation) }}
    UNION {{ VALUES ?s {{ $IRIS }} ?s {_LINK} ?o BIND("link" AS ?relation) }}
    UNION {{ VALUES ?s {{ $IRIS }} ?s {_LINK} ?o . ?o {_LINK} ?s BIND("mutual" AS ?relation) }}
    }}"""
_INCOMING_COUNT_QUERY = f"""SELECT ?s ?relation (COUNT(?other) AS ?o) WHERE {{
    VALUES ?s {{ $IRIS }} VALUES ?relation {{ {_LINK} {_SUBJECT} {_BROADER} }} ?other ?relation ?s
    }} GROUP BY ?s ?relation"""
_RESOURCES_PER_QUERY = 25
_MAX_NEIGHBOUR_CANDIDATES = 20  # a concept has hundreds of links; only this many are fetched

type Relations = dict[str, list[str]]  # the values of ?o, keyed by ?relation


@dataclass(frozen=True, kw_only=True)
class Endpoints:
    spotlight: str = "https://api.dbpedia-spotlight.org/en"
    sparql: str = "https://dbpedia.org/sparql"
    wikipedia: str = "https://en.wikipedia.org/w/api.php"
    timeout: float = 130  # seconds; DBpedia aborts a query after 120


class DBpedia(Linker):
    max_in_degree = 10_000

    def __init__(
        self, title: str, text: str, similarity_function: SimilarityFunction, endpoints: Endpoints
    ) -> None:
        super().__init__(title, text, similarity_function)
        spotlight_url, timeout = f"{endpoints.spotlight.rstrip('/')}/candidates", endpoints.timeout
        self._spotlight = Service("Spotlight", spotlight_url, "--spotlight", timeout)
        self._sparql = Service("The SPARQL endpoint", endpoints.sparql, "--sparql", timeout)
        self._wikipedia = Service("Wikipedia", endpoints.wikipedia, "--wikipedia", timeout)

    def find_candidates(self, phrases: Sequence[str]) -> list[LinkCandidate]:
        return [
            LinkCandidate(surface_form, sparql.escape_iri(RESOURCE_PREFIX + name), score)
            for surface_form, name, score in spotlight.fetch_candidates(self._spotlight, phrases)
        ]

    def find_neighbours(self, concepts: Collection[str]) -> Mapping[str, Neighbours]:
        """Return a shortlist that prefers mutual links and targets shared by several `concepts`."""
        relations_by_concept = self._fetch_relations(_OUTGOING_QUERY, concepts)
        link_counts = Counter(
            iri for relations in relations_by_concept.values() for iri in relations.get("link", [])
        )
        neighbours = {}
        for concept, relations in relations_by_concept.items():
            mutual_links = set(relations.get("mutual", []))
            priorities = {
                iri: link_counts[iri] + (2 if iri in mutual_links else 0)
                for iri in relations.get("link", [])
            }
            links = sorted(
                (iri for iri in relations.get("link", []) if _is_concept(iri) and iri != concept),
                key=lambda iri: (iri not in concepts, -priorities[iri], iri),
            )
            limit = _MAX_NEIGHBOUR_CANDIDATES + sum(iri in concepts for iri in links)
            categories = [
                iri for iri in relations.get("category", []) if iri.startswith(CATEGORY_PREFIX)
            ]
            neighbours[concept] = Neighbours(links[:limit], categories)
        return neighbours

    def get_articles(self, ids: Collection[str]) -> Mapping[str, Article]:
        titles = {iri: unquote(iri.removeprefix(RESOURCE_PREFIX)).replace("_", " ") for iri in ids}
        concept_titles = [titles[iri] for iri in ids if _is_concept(iri)]
        introductions = wikipedia.fetch_introductions(self._wikipedia, concept_titles)
        articles = {}
        for iri, relations in self._fetch_relations(_INCOMING_COUNT_QUERY, ids).items():
            counts = {f"<{predicate}>": int(count) for predicate, (count, *_) in relations.items()}
            articles[iri] = Article(
                name=_sanitize_text(titles[iri].removeprefix("Category:")),
                text=_sanitize_text(introductions.get(titles[iri], "")),
                url=_WIKIPEDIA_PREFIX + quote(titles[iri].replace(" ", "_"), safe=":"),
                incoming=counts.get(_LINK if _is_concept(iri) else _SUBJECT, 0),
                subcategories=counts.get(_BROADER, 0),
            )
        return articles

    def _fetch_relations(self, query: str, iris: Collection[str]) -> dict[str, Relations]:
        """Run `query` for `iris`, and group the rows by ?s."""

        def fetch_batch(batch: Sequence[str]) -> dict[str, Relations]:
            relations: dict[str, Relations] = {iri: {} for iri in batch}
            for row in sparql.select_rows(self._sparql, query, "?s ?relation ?o", batch):
                if row.keys() != {"s", "relation", "o"} or row["s"] not in relations:
                    raise self._sparql.make_error("the result rows do not match the query")
                objects = relations[row["s"]].setdefault(row["relation"], [])
                objects.append(sparql.escape_iri(row["o"]))
            return relations

        return self._sparql.fetch_cached(query, iris, fetch_batch, _RESOURCES_PER_QUERY)


def _is_concept(iri: str) -> bool:
    return iri.startswith(RESOURCE_PREFIX) and not iri.startswith(_NON_CONCEPT_PREFIXES)


def _sanitize_text(text: str) -> str:
    """Replace non-printable characters with spaces, and collapse whitespace."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
