"""Score SIFRank with many sets of layers, from one pass of the encoder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.job import Job, MetricValues, Outcome, Predictions
from learnbench.benchmark.keyphrase import protocol
from learnbench.benchmark.keyphrase.contract import Ranking
from learnbench.benchmark.keyphrase.corpus import Corpus
from learnbench.benchmark.keyphrase.task import KeyphraseExtraction
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.statistics import top_k
from learnbench.keyphrase.sifrank import SIFRank, parse_layers

_TESTED_METRIC_KEY = top_k.format_metric_key("f1", 5)  # the only cutoff in the paper's Table 3


class LayerSweep(KeyphraseExtraction):
    """The task of the layers study.

    A record's `metrics` are for `config.layers`. Its `diagnostics` have the scores of every layer
    set, under keys such as "3,5/f1@5", and a p-value against `config.layers`, such as "3,5/p".
    """

    name = "keyphrase-layers"
    costs = ()

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        if not issubclass(model_class, SIFRank):
            raise Skip(f"the study needs a subclass of SIFRank, not {model_class.__name__}")
        extractor = model_class(replace(config, layers="all"), context)
        corpus = Corpus.load(data_path)
        layer_count = extractor.encoder.layer_count
        paper_settings = ["0,1", "3,5"] if layer_count >= 5 else ["0,1"]
        settings = ["all", *map(str, range(layer_count + 1)), *paper_settings, config.layers]
        rankings: dict[str, list[Ranking]] = {layers: [] for layers in settings}
        layer_sets = [parse_layers(layers, layer_count) for layers in rankings]
        extractor.fit(corpus.documents)
        for batch in protocol.split_into_batches(corpus.documents):
            context.report(f"document {len(rankings['all']):,} of {len(corpus.documents):,}")
            results = extractor.extract_for_layer_sets(batch, protocol.RANKING_LENGTH, layer_sets)
            for layers, batch_rankings in zip(rankings, results, strict=True):
                rankings[layers] += batch_rankings
        gold_lists = [entry.gold for entry in corpus.entries]
        counts = {layers: protocol.count_hits(rankings[layers], gold_lists) for layers in rankings}
        metric, configured = top_k.get_document_counts(counts[config.layers], _TESTED_METRIC_KEY)
        diagnostics = MetricValues()
        for layers, document_counts in counts.items():
            scores = top_k.compute_scores(document_counts, protocol.METRICS, self.cutoffs)
            _, alternative = top_k.get_document_counts(document_counts, _TESTED_METRIC_KEY)
            scores["p"] = top_k.run_permutation_test(metric, alternative, configured)
            diagnostics |= {f"{layers}/{key}": value for key, value in scores.items()}
        outcome = Outcome(
            status="ok",
            metrics=top_k.compute_scores(counts[config.layers], protocol.METRICS, self.cutoffs),
            diagnostics=diagnostics,
            paired=counts[config.layers],
            versions=protocol.collect_versions(extractor, corpus),
        )
        return outcome, {}
