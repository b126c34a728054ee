"""A disk cache of sentence embeddings, shared by all models, processes and runs."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from inspect import getfile
from itertools import batched
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from learnbench.benchmark.filesystem import get_cache_directory
from learnbench.benchmark.pretrained.loading import resolve_revision
from learnbench.benchmark.pretrained.sentence_encoder import SentenceEncoder
from learnbench.benchmark.source_hash import compute_source_hash

_BATCH_SIZE = 32  # texts per transaction; also the batch size of sentence-transformers
_BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"


def get_embedding_cache_directory() -> Path:
    return get_cache_directory() / "embeddings"


class EmbeddingCache:
    """Maps the hash of a text to its embedding, in one SQLite file per encoder.

    The encoder is loaded on the first cache miss. Concurrent processes divide the missing texts
    without waiting for each other: a process claims a batch by inserting rows with a NULL vector,
    and skips the rows that are already claimed. Finally it encodes the texts that still have no
    vector, because their claimant is still encoding them or was killed.
    """

    def __init__(self, source: str, versions: dict[str, str], device: str) -> None:
        self._source, self._device = source, device
        resolve_revision(source, versions)
        encoder_id = json.dumps([versions, compute_source_hash(Path(getfile(SentenceEncoder)))])
        self._path = get_embedding_cache_directory() / f"{_hash_text(encoder_id).hex()[:16]}.db"
        self._vectors: dict[bytes, NDArray[np.float32]] = {}

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self._source, {}, self._device)

    def __call__(self, texts: Sequence[str], *, chunked: bool = False) -> NDArray[np.float64]:
        """Return (texts, dim) unit vectors. Long texts are truncated unless `chunked` is set."""
        keys = [_hash_text(f"{chunked} {text}") for text in texts]
        pending_texts = {
            key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors
        }
        if pending_texts:
            try:
                self._load_vectors(pending_texts, chunked)
            except sqlite3.DatabaseError as error:
                if not isinstance(error, sqlite3.OperationalError):  # the file is corrupt
                    self._path.unlink(missing_ok=True)
                self._load_vectors(pending_texts, chunked)
        return np.array([self._vectors[key] for key in keys], dtype=float)

    def _load_vectors(self, texts: Mapping[bytes, str], chunked: bool) -> None:
        """Add a vector for every key of `texts` to `_vectors`, from the database or the encoder."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection:
            connection.execute(_SCHEMA)
            if not (missing_keys := self._read_vectors(connection, texts)):
                return
            # Longest first: this minimizes padding, and only the cheapest batch can be duplicated.
            missing_keys.sort(key=lambda key: -len(texts[key]))
            encode = self._encoder.encode_chunked if chunked else self._encoder.encode_truncated

            def encode_batch(keys: Sequence[bytes]) -> None:
                if keys:
                    self._write_vectors(connection, keys, encode([texts[key] for key in keys]))

            for batch in batched(missing_keys, _BATCH_SIZE):
                encode_batch(_claim_keys(connection, batch))
            for batch in batched(self._read_vectors(connection, missing_keys), _BATCH_SIZE):
                encode_batch(self._read_vectors(connection, batch))

    def _read_vectors(self, connection: sqlite3.Connection, keys: Iterable[bytes]) -> list[bytes]:
        """Copy the stored vectors of `keys` to `_vectors`, and return the keys without one."""
        query, missing_keys = "SELECT vector FROM vectors WHERE key = ? AND vector NOT NULL", []
        for key in keys:
            if row := connection.execute(query, [key]).fetchone():
                self._vectors[key] = np.frombuffer(row[0], np.float32)
            else:
                missing_keys.append(key)
        return missing_keys

    def _write_vectors(
        self, connection: sqlite3.Connection, keys: Sequence[bytes], vectors: NDArray[np.float32]
    ) -> None:
        self._vectors |= zip(keys, vectors, strict=True)
        rows = [(self._vectors[key].tobytes(), key) for key in keys]
        with connection:
            connection.executemany(
                "UPDATE vectors SET vector = ? WHERE key = ? AND vector IS NULL", rows
            )


def _claim_keys(connection: sqlite3.Connection, keys: Iterable[bytes]) -> list[bytes]:
    """Insert a row without a vector for every new key, and return the new keys."""
    statement = "INSERT OR IGNORE INTO vectors (key) VALUES (?)"
    with connection:
        return [key for key in keys if connection.execute(statement, [key]).rowcount]


def _hash_text(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]
