import re
from collections.abc import Sequence
from dataclasses import dataclass

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.model import check_setting
from learnbench.benchmark.pretrained.loading import BERT, make_encoder_field
from learnbench.keyphrase._encoder import Encoder
from learnbench.keyphrase._sif import (
    compute_corpus_weights,
    get_word_weights,
    load_wikipedia_weights,
)
from learnbench.keyphrase._sifrank import compute_position_bias, score_phrases

SQUEEZEBERT = "squeezebert/squeezebert-mnli"


@dataclass(frozen=True, kw_only=True)
class SIFRankConfig:
    encoder: str = make_encoder_field(BERT)
    layers: str = "3,5"  # averaged; 0 is the embedding layer, and "all" is every other layer
    general: float = 0.6  # λ: word weights are λ * Wikipedia's + (1 - λ) * the corpus's
    align: bool = False  # replace each word's vector with its mean over the document
    position: bool = False  # apply SIFRank+'s bias towards early phrases

    def __post_init__(self) -> None:
        is_valid = bool(re.fullmatch(r"all|[0-9]+( *, *[0-9]+)*", self.layers))
        check_setting(is_valid, "layers", self.layers, "all, or numbers such as 3,5")
        check_setting(0 <= self.general <= 1, "general", self.general, "from 0 to 1")


def parse_layers(layers: str, layer_count: int) -> list[int]:
    """Convert the setting `layers` to indices into the encoder's hidden states."""
    indices = [*range(1, layer_count + 1)] if layers == "all" else [*map(int, layers.split(","))]
    if max(indices) > layer_count:
        raise LearnbenchError(f"layers is {layers}, but the encoder has layers 0 to {layer_count}.")
    return indices


class SIFRank(Extractor[SIFRankConfig]):
    """SIFRank (Sun et al., 2020) on a transformer, as in section 4.2 of the EduKG paper.

    The text and each noun phrase are embedded as SIF-weighted sums of word vectors. Phrases are
    ranked by their cosine with the text.

    Departures: spaCy replaces CoreNLP and WordNet for tagging and lemmatization, and the text is
    not lower-cased before tagging. The domain word counts come from the corpus.
    """

    Config = SIFRankConfig

    def load(self) -> None:
        config = self.config
        self.general_weights = self.domain_weights = load_wikipedia_weights()
        max_layers = None if config.layers == "all" else max(map(int, config.layers.split(",")))
        self.encoder = Encoder(
            config.encoder, self.versions, self.context.device, max_layers=max_layers
        )
        self.layers = parse_layers(config.layers, self.encoder.layer_count)

    def fit(self, corpus: Sequence[Document]) -> None:
        if self.config.general < 1:
            self.domain_weights = compute_corpus_weights(corpus)

    def extract_many(self, documents: Sequence[Document], top: int) -> list[Ranking]:
        return self.extract_for_layer_sets(documents, top, [self.layers])[0]

    def extract_for_layer_sets(
        self, documents: Sequence[Document], top: int, layer_sets: Sequence[Sequence[int]]
    ) -> list[list[Ranking]]:
        """Return rankings indexed by layer set and then by document, from one encoder pass."""
        config, word_weights = self.config, list[float]()
        for document in documents:
            general = get_word_weights(document, self.general_weights)
            domain = get_word_weights(document, self.domain_weights)
            word_weights += (config.general * general + (1 - config.general) * domain).tolist()
        rankings_by_layer_set: list[list[Ranking]] = [[] for _ in layer_sets]
        results = score_phrases(self.encoder, documents, word_weights, layer_sets, config.align)
        for result in results:
            bias = compute_position_bias(result.first_indices) if config.position else 1
            scores_by_layer_set = (result.scores.T * bias).tolist()
            for rankings, scores in zip(rankings_by_layer_set, scores_by_layer_set, strict=True):
                rankings.append(best(zip(result.phrases, scores, strict=True), top))
        return rankings_by_layer_set
