"""The task for Figure 6 of the TGMN paper: cluster TGMN's question keys before training."""

from pathlib import Path
from typing import Any

import numpy as np

from learnbench.benchmark.errors import LearnbenchError, Skip
from learnbench.benchmark.job import Job, Outcome, Predictions
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.kt.log import Floats
from learnbench.benchmark.kt.requirements import prepare_course
from learnbench.benchmark.kt.task import KnowledgeTracing
from learnbench.benchmark.model import Context, Model
from learnbench.benchmark.task import Column

_MAX_CLUSTER_COUNT = 40


class Clustering(KnowledgeTracing):
    name = "kt-clusters"
    title = "Clusters of TGMN's question keys"
    fold_count = 1
    metrics = (Column("silhouette", "Silhouette", ".3f"), Column("clusters", "Clusters", ".0f"))
    costs = ()

    def evaluate_job(
        self, job: Job, model_class: type[Model], config: Any, data_path: Path, context: Context
    ) -> tuple[Outcome, Predictions]:
        from sklearn.cluster import KMeans
        from sklearn.manifold import TSNE
        from sklearn.metrics import silhouette_samples

        from learnbench.tgmn._model import GraphMemory

        if not issubclass(model_class, GraphMemory):
            raise LearnbenchError(f"{job.model} has no keys to cluster. Choose a TGMN variant.")
        dataset = Dataset.load(data_path)
        self.dataset_store.check_unchanged(data_path, job.dataset, job.dataset_hash)
        model = model_class(config, prepare_course(model_class, dataset)[0], context)
        model.build()
        model.prepare(dataset.log.select(split_students(dataset.log.n_students, job.fold).train))
        keys = model.question_keys.double().numpy()
        keys = keys if model.own_keys else keys[dataset.course.question_set]
        distinct_key_count = len(np.unique(keys.round(6), axis=0))
        max_cluster_count = min(_MAX_CLUSTER_COUNT, distinct_key_count - 1)
        if max_cluster_count < 3:
            raise Skip(f"clustering needs 4 distinct question keys, not {distinct_key_count}")
        clusterings = [
            KMeans(cluster_count, n_init=10, random_state=0).fit(keys)
            for cluster_count in range(1, max_cluster_count + 1)
        ]
        inertia = np.array([clustering.inertia_ for clustering in clusterings])
        best_clustering = clusterings[find_elbow_index(inertia)]
        labels = best_clustering.labels_
        silhouette = silhouette_samples(keys, labels)
        x, y = TSNE(perplexity=min(30, (len(keys) - 1) / 3), random_state=0).fit_transform(keys).T
        series = {"inertia": inertia, "cluster": labels, "silhouette": silhouette, "x": x, "y": y}
        outcome = Outcome(
            status="ok",
            metrics={
                "silhouette": float(silhouette.mean()),
                "clusters": float(best_clustering.n_clusters),
            },
            series={key: values.astype(float).round(4).tolist() for key, values in series.items()},
        )
        return outcome, {}


def find_elbow_index(inertia: Floats) -> int:
    """Return the interior index that is furthest below the line between the two endpoints."""
    distances = np.linspace(inertia[0], inertia[-1], len(inertia)) - inertia
    return 1 + int(distances[1:-1].argmax())
