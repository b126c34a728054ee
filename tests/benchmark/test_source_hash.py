from pathlib import Path

from learnbench.benchmark.source_hash import compute_source_hash


def test_source_hash_includes_the_init_file_of_an_imported_package(write_model_file):
    Path("lib").mkdir()
    Path("lib/layers.py").write_text("")
    path, hashes = write_model_file("custom", fit="from lib.layers import f"), set()
    for source in ("", "SCALE = 2"):
        Path("lib/__init__.py").write_text(source)
        hashes.add(compute_source_hash(path))
    assert len(hashes) == 2
