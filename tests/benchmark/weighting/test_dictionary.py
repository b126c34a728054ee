"""The dictd parser, and the knowledge base built from its entries."""

import gzip
from pathlib import Path

import pytest

from learnbench.benchmark.weighting.dictd import parse_entry, read_dictd
from learnbench.benchmark.weighting.dictionary import Dictionary

ENTRY_TEXTS = [
    "stack\n\n   <programming, storage> A {data\n   structure} with push and pop, unlike {queues}."
    "\n   Mail <a@b.org>. See {stack}, {nothing}.\n\n   (1999-01-02)\n",
    "queue\n\n   1. <programming> A {data structure} of waiting jobs.\n\n"
    "   2. <printing> Paper for a {printer}.\n",
    "data structure\n\n   An arrangement of data, such as a stack.\n",
    "printer\n\n   <hardware> It puts ink on paper.\n",
    "LIFO\n\n   {pdl}.\n",
    "pdl\n\n   {stack}\n",
    "STACK\n\n   <language> A language.\n",
    "C++\n\n   <language> Another.\n",
]


@pytest.fixture
def dictionary():
    return Dictionary(map(parse_entry, ENTRY_TEXTS), "https://example.org/")


def test_terms_resolve_through_aliases_case_and_plurals(dictionary):
    expected = {"lifo": "stack", "Stacks": "stack", "STACK": "STACK", "none": None}
    assert {term: dictionary.resolve_term(term) for term in expected} == expected
    assert dictionary.resolve_wikipedia_title("Stack_(abstract_data_type)") == "stack"
    assert dictionary.resolve_wikipedia_title("Tea_cosy") == "wiki:Tea cosy"


def test_markup_becomes_neighbours_and_plain_articles(dictionary):
    neighbours = dictionary.expand_concepts(["stack", "queue"])
    assert neighbours["stack"].related == ["data structure", "queue"]
    assert neighbours["queue"].categories == ["category:programming", "category:printing"]
    stack_article, cpp_article = dictionary.get_articles(["stack", "C++"]).values()
    assert stack_article.text.startswith(
        "A data structure with push and pop, unlike queues. Mail <a@b.org>"
    )
    assert "1999" not in stack_article.text
    assert (stack_article.incoming, stack_article.specificity) == (0, round(1 / 6, 6))
    assert cpp_article.url == "https://example.org/C%2B%2B"


def test_linker_uses_the_longest_match_and_scores_the_context(dictionary):
    links = dictionary.link_concepts(
        "Data structures: push and pop on a LIFO, a stack in C++. Not a printer."
    )
    actual = {concept: (link.mentions, link.first) for concept, link in links.items()}
    assert actual == {"data structure": (1, 0), "stack": (2, 7), "C++": (1, 11), "printer": (1, 14)}
    assert links["stack"].context == 1 > links["printer"].context > 0


def test_ranking_breaks_ties_by_id_and_excludes_categories(dictionary):
    material = dictionary.build_material("", "", dictionary.link_concepts("a queue and a printer"))
    weights = dict.fromkeys(material.nodes, 0.3) | {"queue": 0.1 + 0.2, "category:hardware": 9}
    assert material.rank_concepts(weights) == ["data structure", "printer", "queue"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("1. <data> A pile.|2. A chimney.|3. <jargon> A lot.", ["A pile.", "A chimney.", "A lot."]),
        ("Do this:|1. Push.|2. Pop.", ["Do this: 1. Push. 2. Pop."]),
        ("1. Steps:|1. Push.|2. Pop.|2. A chimney.", ["Steps: 1. Push. 2. Pop.", "A chimney."]),
    ],
)
def test_numbered_paragraphs_are_senses_or_list_items(body, expected):
    entry = parse_entry("stack\n\n   " + body.replace("|", "\n\n   "))
    assert [sense.text for sense in entry.senses] == expected


def test_categories_before_the_first_sense_are_the_default():
    entry = parse_entry(
        "guard\n\n   <logic, types> 1. A test.\n\n   2. A goal.\n\n   3. <web> A wall."
    )
    assert [(sense.text, sense.categories) for sense in entry.senses] == [
        ("A test.", ["logic", "types"]),
        ("A goal.", ["logic", "types"]),
        ("A wall.", ["web"]),
    ]


def test_dictd_index_has_base64_byte_offsets():
    entry_texts = ["00-database-info\n" + "é" * 23 + "\n", "café\n\n   A {place}.\n"]
    Path("sample.dz").write_bytes(gzip.compress("".join(entry_texts).encode()))
    Path("sample.index").write_text("00-database-info\tA\tBA\ncafe\tBA\tV\ncoffee\tBA\tV\n")
    (entry,) = read_dictd(Path("sample.index"), Path("sample.dz"))
    assert (entry.headword, entry.senses[0].text) == ("café", "A place.")
