import pytest

from learnbench.edukg.knowledge_bases.linker import MentionIndex


@pytest.mark.parametrize(
    ("surface_form", "text"),
    [
        ("process", "Processes"),
        ("bus", "buses"),
        ("cookie", "cookies"),
        ("cache", "caches"),
        ("query", "queries"),
        ("CPU", "CPUs"),
        ("C++", "in C++."),
    ],
)
def test_mention_matches_a_plural_in_any_case(surface_form, text):
    assert MentionIndex(text).find_positions([surface_form])


@pytest.mark.parametrize(
    ("surface_form", "text"),
    [("HTTP", "HTTPS"), ("plan", "plane"), ("set", "setting"), ("hash table", "A hash. Table 1")],
)
def test_mention_does_not_match_another_word(surface_form, text):
    assert not MentionIndex(text).find_positions([surface_form])
