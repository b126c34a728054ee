"""`python -m benchmarks.depth`: count the sequential steps of a GPU epoch, without a GPU."""

from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.adapters import WINDOW_LENGTH, count_pykt_windows, get_pykt_batch_size
from benchmarks.speed import MODELS
from learnbench.benchmark.kt.datasets.dataset import Dataset
from learnbench.benchmark.kt.epoch_runner import choose_batch_size
from learnbench.benchmark.kt.folds import split_students
from learnbench.benchmark.model import Context
from learnbench.benchmark.registry.discovery import list_installed_models
from learnbench.benchmark.task import load_task


def main() -> None:
    dataset = Dataset.load(load_task("kt").prepare_dataset("assist2009").path)
    students = split_students(dataset.log.n_students, 0).train
    log, rows = dataset.log.select(students), []
    window_count = count_pykt_windows(dataset)[students].sum()
    for name in [*MODELS, "apex"]:
        model_class: Any = list_installed_models("kt")[name].load()
        model = model_class(model_class.create_config("paper"), dataset.course, Context())
        batch_size, rng = choose_batch_size(model, len(log)), np.random.default_rng(0)
        batches = list(model.make_sampler().iter_indices(log, batch_size, rng, fixed_shapes=True))
        row = {
            "model": name,
            "shapes": len({indices.padded_shape for indices in batches}),
            "depth": sum(indices.step_count for indices in batches),
        }
        if name in MODELS and "pyKT" in MODELS[name][0]:
            row["pyKT's depth"] = -(-window_count // get_pykt_batch_size(name)) * WINDOW_LENGTH
        rows.append(row)
    print(tabulate(rows, "keys", "pipe", intfmt=","))


if __name__ == "__main__":
    main()
