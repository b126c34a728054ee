"""Entity linking with DBpedia Spotlight, using the EduKG paper's parameters."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

from requests import Response

from learnbench.edukg.knowledge_bases.service import Service

_PARAMETERS = {"support": 5, "confidence": 0.35}
_HEADERS = {"Accept": "application/json"}
_MAX_REQUEST_CHARACTERS = 5_000

type Candidate = tuple[str, str, float]  # surface form, resource name, contextual score


def fetch_candidates(service: Service, phrases: Sequence[str]) -> list[Candidate]:
    """Return the best resource for every surface form that Spotlight detects in `phrases`."""

    def fetch_batch(chunks: Sequence[str]) -> dict[str, list[Candidate]]:
        (text,) = chunks
        form_data = {"text": text, **_PARAMETERS}
        return {
            text: service.send_request(_parse_candidates, "POST", data=form_data, headers=_HEADERS)
        }

    chunks = wrap(". ".join(phrases), _MAX_REQUEST_CHARACTERS, break_on_hyphens=False)
    results = service.fetch_cached("candidates", chunks, fetch_batch, batch_size=1)
    return [tuple(candidate) for candidates in results.values() for candidate in candidates]


def _parse_candidates(response: Response) -> list[Candidate]:
    candidates = []
    for surface_form in _ensure_list(response.json()["annotation"].get("surfaceForm")):
        if resources := _ensure_list(surface_form.get("resource")):
            best = max(resources, key=lambda resource: float(resource["@finalScore"]))
            score = float(best["@contextualScore"])
            candidates.append((str(surface_form["@name"]), str(best["@uri"]), score))
    return candidates


def _ensure_list(value: Any) -> list[Any]:
    """Wrap `value` in a list. Spotlight omits an empty list, and unwraps a list of one object."""
    if isinstance(value, list):
        return value
    return [value] if value else []
