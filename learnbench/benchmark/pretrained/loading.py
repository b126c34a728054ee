"""Load a pretrained text model at a revision that a record can store.

A `source` is a local directory, or a Hugging Face Hub name with an optional "@revision". When
loading fails, the Skip names `setting`, the config field that holds the source, and `alternative`,
an optional second remedy.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, fields
from functools import cache
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import Skip

BERT = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"
MINILM = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


def make_encoder_field(source: str, *, labeled: bool = True) -> Any:
    """Return a config field for a pretrained model, with the default value `source`.

    When the field's value is a directory, the digest of that directory is part of the job's
    version. With `labeled`, tables also show the default model's name in the row's label.
    """
    metadata: dict[str, Any] = {"is_encoder": True}
    if labeled:
        metadata["label"] = source.partition("@")[0].rpartition("/")[2]
    return field(default=source, metadata=metadata)


def resolve_revision(
    source: str, versions: dict[str, str], *, setting: str = "encoder", alternative: str = ""
) -> tuple[str, str]:
    """Return the name and revision to load, and add the commit or the digest to `versions`."""
    with _convert_errors_to_skip(source, setting, alternative):
        if (directory := Path(source).expanduser()).is_dir():
            versions[directory.name] = compute_directory_digest(directory)
            return str(directory), "main"

        from huggingface_hub import hf_hub_download

        name, _, revision = source.partition("@")
        config_path = hf_hub_download(name, "config.json", revision=revision or None)
    versions[name] = Path(config_path).parent.name  # a snapshot directory is named by its commit
    return name, versions[name]


@contextmanager
def skip_on_load_error(
    source: str, versions: dict[str, str], *, setting: str = "encoder", alternative: str = ""
) -> Iterator[tuple[str, str]]:
    """Yield the result of `resolve_revision`, and convert any exception in the block to Skip."""
    with _convert_errors_to_skip(source, setting, alternative):
        import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name, revision = resolve_revision(source, versions, setting=setting, alternative=alternative)
    with _convert_errors_to_skip(source, setting, alternative):
        yield name, revision


@contextmanager
def _convert_errors_to_skip(source: str, setting: str, alternative: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hugging Face libraries share no base exception
        cause = str(error.__cause__ or error).strip().partition("\n")[0].partition(". ")[0]
        raise Skip(
            f"{source} cannot be loaded ({cause}). Check the name and the network, or pass a "
            f"local copy with --set {setting}=DIRECTORY"
            + (f", or {alternative}" if alternative else "")
        ) from None


def compute_directory_digests(config: Any) -> dict[str, str]:
    """Return {"FIELD_files": digest} for every encoder field of `config` that is a directory."""
    paths = {
        config_field.name: Path(getattr(config, config_field.name)).expanduser()
        for config_field in fields(config)
        if config_field.metadata.get("is_encoder")
    }
    return {
        f"{name}_files": compute_directory_digest(path)
        for name, path in paths.items()
        if path.is_dir()
    }


def compute_directory_digest(directory: Path) -> str:
    """Hash the contents of the non-hidden files at the top level of `directory`."""
    paths = sorted(filter(Path.is_file, directory.resolve().glob("[!.]*")))
    file_digests = b"".join(_compute_file_digest(path, path.stat().st_mtime_ns) for path in paths)
    return f"sha256:{hashlib.sha256(file_digests).hexdigest()[:16]}"


@cache
def _compute_file_digest(path: Path, mtime_ns: int) -> bytes:
    """Return the SHA-256 of `path`. `mtime_ns` only invalidates the memoized result."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def load_transformer(
    source: str,
    versions: dict[str, str],
    class_name: str = "AutoModel",
    *,
    setting: str = "encoder",
    alternative: str = "",
    **options: Any,
) -> tuple[Any, Any]:
    """Return the tokenizer and the float32 network, loaded by `transformers.<class_name>`.

    Raises:
        Skip: loading failed, or the checkpoint lacks weights other than the unused pooler's.
    """
    remedy = {"setting": setting, "alternative": alternative}
    with skip_on_load_error(source, versions, **remedy) as (name, revision):
        import transformers

        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        network, loading_info = getattr(transformers, class_name).from_pretrained(
            name, revision=revision, output_loading_info=True, **options
        )
        if missing_keys := [key for key in loading_info["missing_keys"] if "pooler" not in key]:
            raise ValueError(
                f"the checkpoint has no weights for {min(missing_keys)}, which would be random"
            )
    return tokenizer, network.float()
