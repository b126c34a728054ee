import json
from pathlib import Path

import pytest

import learnbench
from learnbench import LearnbenchError
from learnbench.benchmark.keyphrase.importer import read_corpus
from learnbench.benchmark.keyphrase.sources import DATASET_STORE
from tests.benchmark.keyphrase.helpers import SAMPLE_DOCUMENTS, write_corpus_file
from tests.tiny_encoders import HASHING_TEXT

ALIASED_DOCUMENTS = [
    {"ID": fields["id"], "Abstract": fields["text"], "keywords": "; ".join(fields["keyphrases"])}
    for fields in SAMPLE_DOCUMENTS
]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, SAMPLE_DOCUMENTS)),
        "\r".join(map(json.dumps, SAMPLE_DOCUMENTS)),
        json.dumps(SAMPLE_DOCUMENTS),
        "\n" + json.dumps(SAMPLE_DOCUMENTS, indent=2),
        "\n".join(map(json.dumps, ALIASED_DOCUMENTS)),
    ],
    ids=["bom-and-blank-lines", "cr-newlines", "one-line-array", "indented-array", "key-aliases"],
)
def test_equivalent_files_have_the_same_digest(content):
    learnbench.import_corpus(write_corpus_file(), "reference")
    Path("variant.json").write_bytes(content.encode())
    learnbench.import_corpus("variant.json", "variant")
    assert DATASET_STORE.get_digest("variant") == DATASET_STORE.get_digest("reference")


def test_unicode_line_separator_does_not_end_a_json_line():
    path = Path("corpus.jsonl")
    path.write_bytes('{"text": "a\u2028b", "keyphrases": ["a"]}'.encode())
    assert [entry.text for entry in read_corpus(path).entries] == ["a\u2028b"]


@pytest.mark.parametrize("template", ["{}\n\n{}\n", "[{},\n\n{}]"], ids=["lines", "array"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "invalid JSON"),
        ('{"text": "a", "keyphrases": ["a"]},', "invalid JSON"),
        ("[1]", "not a JSON object"),
        ('{"keyphrases": ["a"]}', "document 2: no key 'text'"),
        ('{"body": "a", "abstract": "a", "keyphrases": ["a"]}', "ambiguous"),
        ('{"text": " ", "keyphrases": ["a"]}', "text is empty"),
        ('{"text": "a", "keyphrases": []}', "no keyphrases"),
        ('{"text": "a", "keyphrases": [1]}', "not a list of strings"),
        ('{"text": "a", "keyphrases": "a, b"}', "comma"),
        ('{"id": "a", "text": "a", "keyphrases": ["a"]}', "id 'a' is already used on line 1"),
        ('{"text": "caf\xe9", "keyphrases": ["a"]}', "--encoding"),
    ],
)
def test_invalid_document_is_reported_by_line_and_nothing_is_stored(template, line, message):
    content = template.format(json.dumps(SAMPLE_DOCUMENTS[0]), line)
    Path("invalid.jsonl").write_bytes(content.encode("cp1252"))
    with pytest.raises(LearnbenchError, match=f"invalid.jsonl:3: .*{message}"):
        learnbench.import_corpus("invalid.jsonl", "invalid")
    assert "invalid" not in DATASET_STORE.list_names()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "no documents"),
        ("[ ]", "no documents"),
        ("[" * 10**6, ":1: invalid JSON"),
        (json.dumps(SAMPLE_DOCUMENTS[0], indent=2), ":1: invalid JSON .* one JSON object per line"),
    ],
    ids=["blank", "empty-array", "deep-nesting", "multiline-object"],
)
def test_file_in_neither_format_is_rejected(content, message):
    Path("invalid.json").write_text(content)
    with pytest.raises(LearnbenchError, match=message):
        read_corpus(Path("invalid.json"))


def test_gold_phrases_absent_from_the_text_log_a_warning(caplog):
    read_corpus(write_corpus_file([{"text": HASHING_TEXT, "keyphrases": ["hash table, key"]}]))
    assert "1 of 1 keyphrases do not occur in their text" in caplog.text


def test_import_overwrites_a_dataset_only_with_replace():
    learnbench.import_corpus(write_corpus_file(), "custom")
    path = write_corpus_file(SAMPLE_DOCUMENTS[:1])
    messages = {"custom": "--replace", "inspec": "built-in", "eedi": "kt dataset"}
    for dataset_name, message in messages.items():
        with pytest.raises(LearnbenchError, match=message):
            learnbench.import_corpus(path, dataset_name)
    assert DATASET_STORE.describe("custom").counts["documents"] == 2
    assert learnbench.import_corpus(path, "custom", replace=True).counts["documents"] == 1
