"""The training loop and early-stopping rule shared by all neural KT models."""

import math
from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.contract import TrainingSummary
from learnbench.benchmark.kt.epoch_runner import EpochRunner, choose_batch_size
from learnbench.benchmark.kt.log import Floats, Log
from learnbench.benchmark.kt.trainable import TrainableModel, check_logit_shape, make_batch_source
from learnbench.benchmark.kt.training_state import Checkpointer, TrainingProgress

PREDICTION_BATCH_FACTOR = 2  # times `batch_attempts`, since prediction stores no autograd graph
_RANGE_PROBE_COUNT = 4
_RANGE_PROBE_STUDENTS = 16


def fit(model: TrainableModel, train: Log, valid: Log) -> TrainingSummary:
    """Train with Adam and early stopping on `valid`, then restore the best epoch's weights."""
    config, context = model.config, model.context
    start_time = perf_counter()
    diagnostics = model.prepare(train)
    model.to(context.device)
    runner = EpochRunner(model, train, choose_batch_size(model, len(train)))
    checkpointer = Checkpointer(model, runner, train)
    if progress := checkpointer.restore_progress():
        start_time = perf_counter() - progress.elapsed_seconds
        context.report(f"resumed after epoch {len(progress.curve)}")
    progress = progress or TrainingProgress()
    for epoch in range(len(progress.curve) + 1, model.count_epochs(train) + 1):
        if epoch - progress.best_epoch > config.patience:
            break
        epoch_start_time = perf_counter()
        train_loss = runner.run_epoch()
        progress.training_seconds += perf_counter() - epoch_start_time
        predicted = predict(model, valid)
        if not (math.isfinite(train_loss) and np.isfinite(predicted).all()):
            raise LearnbenchError(
                f"Training produced NaN or infinity in epoch {epoch}. Lower learning_rate "
                f"({config.learning_rate}), or check the model for a division by zero or a fully "
                "masked softmax."
            )
        if epoch == 1 and _has_logits_in_unit_interval(predicted):
            _check_outputs_are_unbounded(model, valid)
        progress.elapsed_seconds = perf_counter() - start_time
        epoch_metrics = {
            "train_loss": train_loss,
            "valid_loss": metrics.compute_log_loss(valid.correct, predicted),
            "valid_auc": metrics.compute_auc(valid.correct, predicted),
            "seconds": progress.elapsed_seconds,
        } | model.observe(train)
        progress.curve.append(
            {key: None if value is None else float(value) for key, value in epoch_metrics.items()}
        )
        validation_score = float(metrics.compute_validation_score(valid.correct, predicted))
        if validation_score > progress.best_score:
            progress.best_score, progress.best_epoch = validation_score, epoch
            progress.best_seconds = progress.elapsed_seconds
            progress.best_state = {key: value.clone() for key, value in model.state_dict().items()}
        checkpointer.save_progress(progress)
        context.report(f"epoch {epoch}")
    model.load_state_dict(progress.best_state)
    model.zero_grad()
    model.eval()
    return TrainingSummary(
        curve=progress.curve,
        attempts_per_s=len(progress.curve) * len(train) / progress.training_seconds,
        seconds_to_best=progress.best_seconds,
        diagnostics=diagnostics | {"best_epoch": progress.best_epoch},
    )


def predict(model: TrainableModel, log: Log) -> Floats:
    """Return the probability of a correct answer for every attempt of `log`."""
    predicted = np.full(len(log), np.nan)
    with torch.no_grad():
        for batch in _iter_prediction_batches(model, log):
            logits = model(batch)
            check_logit_shape(logits, batch)
            log_indices = batch.scored.gather(batch.log_indices).cpu().numpy()
            predicted[log_indices] = batch.scored.gather(logits).cpu().double().sigmoid()
    return predicted


def compute_final_states(
    model: TrainableModel, log: Log, compute_states: Callable[[Batch], Tensor]
) -> Tensor:
    """Return (students, d), the output of `compute_states` at each student's last attempt.

    The model's sampler must put each full history in one row.
    """
    final_states, row_starts = [], []
    for batch in _iter_prediction_batches(model, log):
        final_states.append(batch.select_last_step(compute_states(batch)))
        row_starts.append(batch.log_indices[:, 0])
    return torch.cat(final_states)[torch.cat(row_starts).argsort()]


def _iter_prediction_batches(model: TrainableModel, log: Log) -> Iterator[Batch]:
    model.eval()
    batch_size = PREDICTION_BATCH_FACTOR * model.config.batch_attempts
    indices = model.make_sampler().iter_indices(log, batch_size, None)
    return map(make_batch_source(model, log).make_batch, indices)


def _has_logits_in_unit_interval(predicted: Floats) -> bool:
    return bool(predicted.min() >= 0.5 and predicted.max() <= expit(1 + 1e-6))


@torch.no_grad()
def _check_outputs_are_unbounded(model: TrainableModel, log: Log) -> None:
    """Raise `LearnbenchError` if `model.forward` returns probabilities.

    Logits can lie in [0, 1] early in training, but leave that range under large random weights.
    """
    sample = log.select(np.arange(min(log.n_students, _RANGE_PROBE_STUDENTS)))
    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    generator, predictions = torch.Generator().manual_seed(0), []
    for _ in range(_RANGE_PROBE_COUNT):
        noise = [
            3 * torch.randn(weights.shape, generator=generator) for weights in model.parameters()
        ]
        for sign in (1, -1):
            for weights, offsets in zip(model.parameters(), noise, strict=True):
                weights.add_(offsets.to(weights), alpha=sign)
            predictions.append(predict(model, sample))
            model.load_state_dict(state)
    predicted = np.concatenate(predictions)
    if _has_logits_in_unit_interval(predicted) and predicted.min() < predicted.max():
        raise LearnbenchError(
            "forward returned only values in [0, 1], even with random weights, so they are "
            "probabilities. Return logits: remove the final sigmoid, which the harness applies."
        )
