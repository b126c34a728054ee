import pytest

from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.sources import DATASET_STORE


@pytest.mark.parametrize(
    ("dataset_name", "document_count", "gold_count"),
    [("inspec", 500, 4912), ("semeval2017", 493, 8529), ("duc2001", 307, 2481)],
)
def test_public_corpus_has_published_counts(dataset_name, document_count, gold_count, data_mirror):
    entries = Corpus.load(DATASET_STORE.prepare(dataset_name).path).entries
    texts = {entry.id: entry.text for entry in entries}
    assert (len(texts), sum(len(entry.gold) for entry in entries)) == (document_count, gold_count)
    assert not any("<" in text or "\t" in text for text in texts.values())
    if dataset_name == "duc2001":
        assert len(texts["AP891116-0191"].split()) == 28
