"""Escape untrusted text, such as a model's name, so that no output format interprets it."""

import re
from collections.abc import Iterable

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {character: f"{{{character}}}" for character in "[*"}  # parsed as options after \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}", "±": r"$\pm$"}
    | {"≥": r"$\geq$"}
)


def replace_control_characters(text: str) -> str:
    """Replace each run of control characters, including line breaks, with a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#~$&]", r"\\\g<0>", replace_control_characters(text))


def escape_latex(text: str) -> str:
    return replace_control_characters(text).translate(_LATEX_ESCAPES)


def escape_spreadsheet_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text


def select_csv_encoding(texts: Iterable[str]) -> str:
    """Excel decodes a CSV file as UTF-8 only if the file starts with a byte-order mark."""
    return "ascii" if all(map(str.isascii, texts)) else "utf-8-sig"
