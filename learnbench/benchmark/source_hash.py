"""Find a source file's import closure by static analysis, and hash it."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os.path import isfile
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def compute_source_hash(path: Path) -> str:
    """Hash the import closure of `path`. File paths and line endings do not affect the hash."""
    return hash_contents(read_import_closure(path).values())


def hash_contents(contents: Iterable[bytes]) -> str:
    """Hash `contents`, independently of their order, to 16 hexadecimal digits."""
    digests = sorted(hashlib.sha256(content).digest() for content in contents)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def read_user_sources(path: Path) -> dict[Path, bytes]:
    """Read the files in the import closure of `path` that are outside the learnbench package."""
    closure = read_import_closure(path)
    return {file: closure[file] for file in closure if not file.is_relative_to(PACKAGE_DIRECTORY)}


def read_import_closure(*paths: Path) -> dict[Path, bytes]:
    """Read `paths` and their transitive imports from learnbench, their package or directory."""
    sources: dict[Path, bytes] = {}
    pending = [path.resolve() for path in paths]
    while pending:
        file = pending.pop()
        if file not in sources:
            sources[file] = file.read_bytes().replace(b"\r\n", b"\n")
            pending.extend(_find_imported_files(file, sources[file]))
    return sources


def _find_imported_files(file: Path, source: bytes) -> Iterator[Path]:
    is_shipped = file.is_relative_to(PACKAGE_DIRECTORY)
    top_package = file.parent
    while (top_package.parent / "__init__.py").is_file():
        top_package = top_package.parent
    for level, parts in _parse_imports(source):
        if level:
            roots = list(file.parents[level - 1 : level])
        elif parts[0] == PACKAGE_DIRECTORY.name:
            roots = [PACKAGE_DIRECTORY.parent]
        elif is_shipped:
            continue
        else:
            roots = [file.parent, top_package]
            roots += [top_package.parent] if parts[0] == top_package.name else []
        for root in roots:
            stem = "/".join([str(root), *parts])
            yield from map(Path, filter(isfile, [f"{stem}.py", f"{stem}/__init__.py"]))
            if root != PACKAGE_DIRECTORY.parent and not is_shipped:
                package_files = (
                    root.joinpath(*parts[:depth], "__init__.py") for depth in range(1, len(parts))
                )
                yield from filter(Path.is_file, package_files)


@lru_cache(maxsize=512)
def _parse_imports(source: bytes) -> list[tuple[int, list[str]]]:
    """List each imported name that may be a module, as (relative import level, name parts)."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []  # importing the file reports the error, with its line number
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = node.module.split(".") if node.module else []
            imports.append((node.level, base))
            imports += [(node.level, [*base, alias.name]) for alias in node.names]
    return imports
