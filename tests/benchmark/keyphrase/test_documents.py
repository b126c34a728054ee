"""Text normalization and tagging."""

from learnbench.benchmark.keyphrase.documents import tag_texts
from learnbench.benchmark.keyphrase.normalization import split_paragraphs


def test_tagging_preserves_technical_terms_and_splits_paragraphs(tagger):
    text = (
        "\ufeffHash tables\r\nThe \ufb01rst real-time TCP/IP stack\u2014in C# or C++ for COVID-19."
    )
    document, empty_document = tag_texts([text, " \n"])
    assert " ".join(document.words[2:]).replace("\u2014", "|") == (
        "The first real-time TCP/IP stack | in C# or C++ for COVID-19 ."
    )
    assert (document.ends, empty_document.words) == ([2, 15], [])


def test_tagging_splits_long_paragraphs_and_drops_oversized_words(tagger):
    (document,) = tag_texts(["word " * 3000 + "A" * 10**6])
    assert document.words == ["word"] * 3000


def test_wrapped_lines_are_joined():
    text = "A line that a narrow column wrapped at a hash\ntable is one paragraph."
    assert [*split_paragraphs(text)] == [text.replace("\n", " ")]


def test_markup_is_removed():
    text = (
        "# Hashing\n![diagram](img/a.png) at https://example.org/a\n```py\nlen(self.b)\n```\n"
        "|chaining|linear time|\n\u2022Trees\n-Heaps\n1.Graphs\n\uf0b7Random forests\n\n"
        "A real-time system that runs a deep neural net-\nwork is real-\ntime.\n\n10\u2076 cells"
    )
    assert [*split_paragraphs(text)] == [
        *("Hashing", "![diagram] at", "chaining", "linear time", "Trees", "Heaps", "Graphs"),
        "Random forests",
        "A real-time system that runs a deep neural network is real-time.",
        "10\u2076 cells",
    ]
