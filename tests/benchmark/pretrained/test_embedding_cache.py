import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from learnbench.benchmark.pretrained.embedding_cache import (
    EmbeddingCache,
    get_embedding_cache_directory,
)

BATCH_SIZE = 32
TEXTS = [f"key {index}" for index in range(10 * BATCH_SIZE)]


def compute_fake_vectors(texts):
    return np.array([[zlib.crc32(text.encode()) % 10_000, len(text)] for text in texts], np.float32)


@pytest.fixture
def make_cache(tmp_path):
    """Return a factory of caches with one database and a fake encoder that calls `on_encode`."""
    (source := tmp_path / "encoder").mkdir()

    def make_cache(on_encode):
        def encode_texts(texts):
            on_encode(texts)
            return compute_fake_vectors(texts)

        cache = EmbeddingCache(str(source), {}, "cpu")
        cache._encoder = SimpleNamespace(encode_truncated=encode_texts)
        return cache

    return make_cache


def test_cache_hit_does_not_load_the_encoder(tiny_encoder):
    writer, reader = (EmbeddingCache(tiny_encoder("bert"), {}, "cpu") for _ in range(2))
    texts = ["key", "key " * 300, "key"]
    truncated, chunked = writer(texts), writer([texts[1] + "tree " * 300], chunked=True)
    np.testing.assert_array_equal(reader(texts), truncated)
    np.testing.assert_array_equal(reader([texts[1] + "tree " * 300], chunked=True), chunked)
    assert "_encoder" not in vars(reader)
    assert not np.array_equal(reader([texts[1] + "tree " * 300]), chunked)


def test_repeated_text_is_encoded_once(make_cache):
    encoded_texts = []
    vectors = make_cache(encoded_texts.extend)(TEXTS + TEXTS)
    np.testing.assert_array_equal(vectors, compute_fake_vectors(TEXTS + TEXTS))
    assert sorted(encoded_texts) == sorted(TEXTS)


def test_concurrent_workers_divide_the_texts(make_cache):
    both_encoding = threading.Barrier(2, timeout=60)

    def run_worker(encoded_texts):
        def on_encode(texts):
            if not encoded_texts:
                both_encoding.wait()
            encoded_texts.extend(texts)

        return make_cache(on_encode)(TEXTS)

    first_texts, second_texts = [], []
    with ThreadPoolExecutor(2) as pool:
        for vectors in pool.map(run_worker, [first_texts, second_texts]):
            np.testing.assert_array_equal(vectors, compute_fake_vectors(TEXTS))
    assert set(first_texts[:BATCH_SIZE]).isdisjoint(second_texts[:BATCH_SIZE])
    assert len(first_texts) + len(second_texts) <= len(TEXTS) + BATCH_SIZE


def test_interrupted_worker_keeps_its_vectors_and_blocks_no_other_worker(make_cache):
    encoded_texts = []

    def interrupt_third_batch(texts):
        if len(encoded_texts) == 2 * BATCH_SIZE:
            raise KeyboardInterrupt
        encoded_texts.extend(texts)

    with pytest.raises(KeyboardInterrupt):
        make_cache(interrupt_third_batch)(TEXTS)
    vectors = make_cache(encoded_texts.extend)(TEXTS)
    np.testing.assert_array_equal(vectors, compute_fake_vectors(TEXTS))
    assert sorted(encoded_texts) == sorted(TEXTS)


def test_corrupt_database_is_recreated(make_cache):
    encoded_texts = []
    expected_vectors = make_cache(encoded_texts.extend)(["key"])
    (database_path,) = get_embedding_cache_directory().iterdir()
    database_path.write_text("corrupt" * 99)
    for _ in range(2):
        np.testing.assert_array_equal(make_cache(encoded_texts.extend)(["key"]), expected_vectors)
    assert encoded_texts == ["key", "key"]
