"""Sections 4.1 to 4.5 of the EduKG paper: text, keyphrases, concepts, expansion and weights."""

import logging
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from learnbench.benchmark.errors import DataError, LearnbenchError, Skip, check_name
from learnbench.benchmark.execution.devices import resolve_device
from learnbench.benchmark.model import Context, SettingValue
from learnbench.benchmark.pretrained.embedding_cache import EmbeddingCache
from learnbench.benchmark.pretrained.loading import MINILM
from learnbench.benchmark.registry.discovery import ModelFile, select_models
from learnbench.benchmark.registry.inspection import build_config
from learnbench.benchmark.registry.model_errors import wrap_model_errors
from learnbench.benchmark.weighting import protocol
from learnbench.benchmark.weighting.collection import Collection
from learnbench.benchmark.weighting.material import Material
from learnbench.benchmark.weighting.sources import DATASET_STORE
from learnbench.edukg.graph import Concept, ConceptGraph
from learnbench.edukg.knowledge_bases.dbpedia import DBpedia, Endpoints
from learnbench.edukg.knowledge_bases.foldoc import Foldoc
from learnbench.edukg.knowledge_bases.linker import Linker, MentionIndex, SimilarityFunction
from learnbench.keyphrase.inference.extraction import keyphrases
from learnbench.keyphrase.pdf.reader import PdfText

logger = logging.getLogger("learnbench")

_MAX_ABSTRACT_CHARACTERS = 1_200
_MIN_EXPECTED_CONCEPTS = 3  # slides outside the knowledge base's subject link one or two by chance


def run_pipeline(
    pdf_text: PdfText,
    material_name: str,
    *,
    kb: str,
    keyphrase_count: int,
    extractor: str | Path,
    weighter: str | Path,
    settings: Mapping[str, SettingValue],
    endpoints: Endpoints,
    device: str,
    report: Callable[[str], None],
) -> ConceptGraph:
    """Build the graph of `pdf_text`. A setting applies to every stage whose config has its key."""
    extractor_file = select_models("keyphrase", [str(extractor)])[0]
    weighter_file = select_models("weighting", [str(weighter)])[0]
    extractor_keys, weighter_keys = map(_get_config_keys, (extractor_file, weighter_file))
    for key in settings:
        check_name("setting", key, {"encoder", *extractor_keys, *weighter_keys})
    extractor_settings = {key: settings[key] for key in settings if key in extractor_keys}
    weighter_settings = {key: settings[key] for key in settings if key in weighter_keys}
    device = resolve_device(device)

    report("extracting keyphrases")
    scored_phrases = keyphrases(
        pdf_text.text,
        top=keyphrase_count,
        model=extractor,
        settings=extractor_settings,
        device=device,
    )
    phrases = [scored_phrase.phrase for scored_phrase in scored_phrases]

    report("linking keyphrases to concepts")
    encoder = str(settings.get("encoder", MINILM))
    similarity_function = _make_similarity_function(pdf_text.text, encoder, device)
    linker: Linker
    if kb == "foldoc":
        linker = Foldoc(pdf_text.title, pdf_text.text, similarity_function)
        remedy = "FOLDOC covers only computing, so try --kb dbpedia"
    else:
        linker = DBpedia(pdf_text.title, pdf_text.text, similarity_function, endpoints)
        remedy = "Raise --top"
    if not (links := linker.link_concepts("\n".join(phrases))):
        raise DataError(
            f"No keyphrase of {material_name!r} names a relevant concept in {kb}. {remedy}."
        )
    if len(links) < min(_MIN_EXPECTED_CONCEPTS, len(phrases)):
        logger.warning("Few keyphrases of %r name a concept in %s. %s.", material_name, kb, remedy)

    report("expanding and weighting the concepts")
    material = linker.build_expanded_material(links)
    weights = _compute_weights(weighter_file, weighter_settings, material, device)
    return ConceptGraph(
        name=material_name,
        title=pdf_text.title,
        made_by={"kb": kb, "extractor": extractor_file.name, "weighter": weighter_file.name},
        keyphrases=phrases,
        slides=pdf_text.pages,
        nodes=_build_nodes(pdf_text, linker, material, weights),
        links=list(material.edges),
    )


def _get_config_keys(model_file: ModelFile) -> set[str]:
    with wrap_model_errors(model_file):
        return set(asdict(model_file.load().create_config("cpu")))


def _make_similarity_function(material_text: str, encoder: str, device: str) -> SimilarityFunction:
    try:
        embed_texts = EmbeddingCache(encoder, {}, device)
        material_vector = embed_texts([material_text], chunked=True)[0]
    except Skip as reason:
        raise LearnbenchError(f"Concepts cannot be linked: {reason}.") from None

    def compute_similarities(texts: Sequence[str]) -> list[float]:
        return (embed_texts(texts) @ material_vector).tolist() if texts else []

    return compute_similarities


def _compute_weights(
    model_file: ModelFile, settings: Mapping[str, SettingValue], material: Material, device: str
) -> dict[str, float]:
    """Run the weighter. Supervised weighters train on Wiki20, the only dataset with full texts."""
    with wrap_model_errors(model_file):
        model_class = protocol.require_weighter(model_file.load())
        config = build_config(model_class, model_file.name, "cpu", settings)
        weighter = model_class(config, Context(device=device))
        examples = (
            Collection.load(DATASET_STORE.prepare("wiki20").path).examples
            if model_class.uses_labels
            else []
        )
        protocol.train_weighter(weighter, examples)
        return protocol.compute_validated_weights(weighter, material)


def _build_nodes(
    pdf_text: PdfText, linker: Linker, material: Material, weights: Mapping[str, float]
) -> list[Concept]:
    slide_indexes = [*map(MentionIndex, pdf_text.pages)]
    nodes = [
        Concept(
            uri=node_id,
            name=node.article.name,
            kind=node.type,
            weight=round(weights[node_id], 9),
            abstract=textwrap.shorten(
                node.article.text, _MAX_ABSTRACT_CHARACTERS, placeholder=" …"
            ),
            url=node.article.url,
            slides=[
                slide_number
                for slide_number, slide_index in enumerate(slide_indexes, start=1)
                if slide_index.find_positions(linker.surface_forms[node_id])
            ],
        )
        for node_id, node in material.nodes.items()
    ]
    return sorted(nodes, key=lambda node: (-node.weight, node.uri))
