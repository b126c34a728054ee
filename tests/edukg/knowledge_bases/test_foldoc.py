import pytest

from learnbench.benchmark.weighting.dictd import parse_entry
from learnbench.benchmark.weighting.dictionary import Dictionary
from learnbench.edukg.knowledge_bases import foldoc


@pytest.fixture
def make_linker(monkeypatch):
    """Return a factory of linkers for which only articles that contain `keyword` are similar."""

    def make_linker(entries, title, text, keyword):
        def compute_similarities(articles):
            return [0.5 if keyword in article else 0.0 for article in articles]

        monkeypatch.setattr(
            foldoc, "load_dictionary", lambda: Dictionary(map(parse_entry, entries))
        )
        return foldoc.Foldoc(title, text, compute_similarities)

    return make_linker


def test_senses_are_selected_by_context_and_dissimilar_or_generic_concepts_dropped(make_linker):
    entries = [
        "frame\n 1. <networking> A packet.\n\n 2. <programming> Part of the {stack}. See {Unix}, "
        "{jargon}, {heap}, {command line option}.",
        "stack\n A pile of calls.",
        "heap\n Not the stack.",
        "value\n Brightness.",
        "jargon\n Slang.",
        "Unix\n It has a stack.",
        "command line option\n It is on the stack.",
        "option\n {command line option}",
        *(f"tool {index}\n For {{Unix}}." for index in range(200)),
    ]
    text = "Each call has a frame with its values. Frames go on the stack. Option 1."
    linker = make_linker(entries, "Calls", text, keyword="stack")
    material = linker.build_expanded_material(linker.link_concepts("frames\nvalue"))
    assert {node_id: node.type for node_id, node in material.nodes.items()} == {
        "foldoc:frame#2": "identified",
        "foldoc:stack#1": "identified",
        "foldoc:heap#1": "related",
        "foldoc:command line option#1": "related",
        "foldoc:category:programming": "category",
    }
    assert material.nodes["foldoc:frame#2"].link.mentions == 2


def test_redirect_sense_resolves_to_its_target(make_linker):
    entries = [
        "collision\n 1. <networking> Of packets.\n\n 2. <programming> {hash collision}.",
        "hash collision\n Two keys hash alike.",
        "dish\n 1. <hardware> An aerial.\n\n 2. <programming> {hash coding}.",
        "hash coding\n Finding a key by its hash.",
    ]
    linker = make_linker(entries, "", "Collisions.", keyword="hash")
    assert list(linker.link_concepts("Collisions\ndish")) == ["foldoc:hash collision#1"]
