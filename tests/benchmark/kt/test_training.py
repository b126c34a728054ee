import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from learnbench.baselines.dkt import DKT
from learnbench.benchmark.errors import LearnbenchError
from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.batching import BatchSource
from learnbench.benchmark.kt.contract import KTModel
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.benchmark.kt.folds import FOLD_COUNT, split_students
from learnbench.benchmark.kt.kit.sparse_memory import SparseMemory
from learnbench.benchmark.kt.protocol import evaluate_model
from learnbench.benchmark.kt.sampling import LengthBucketSampler, TruncatedBPTTSampler
from learnbench.benchmark.model import Context, NoConfig
from tests.helpers import make_random_dataset

HISTORY_LENGTHS = st.lists(st.integers(1, 70), min_size=1, max_size=25)


@given(st.integers(10, 300))
def test_every_student_is_tested_once_and_never_trained_on_in_that_fold(student_count):
    splits = [split_students(student_count, fold) for fold in range(FOLD_COUNT)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(student_count))
    for split in splits:
        assert sorted([*split.train, *split.valid, *split.test]) == list(range(student_count))
        assert len(split.valid) >= 1
        assert abs(len(split.valid) - 0.08 * student_count) <= 1.1


def test_fit_receives_no_test_student_and_cannot_change_the_log():
    dataset = make_random_dataset(list(range(1, 31)))  # the history length identifies a student
    fitted_lengths = []

    class Spy(KTModel):
        def fit(self, train, valid):
            fitted_lengths.extend([*train.lengths, *valid.lengths])
            with pytest.raises(ValueError, match="read-only"):
                train.correct[0] = 1

        def predict(self, log):
            return np.full(len(log), 0.5)

    _, predictions = evaluate_model(Spy, NoConfig(), dataset, 2, Context())
    assert sorted([*fitted_lengths, *np.bincount(predictions["student"][0])]) == list(range(1, 31))


@given(
    HISTORY_LENGTHS,
    st.sampled_from(
        [
            LengthBucketSampler(),
            LengthBucketSampler(1),
            LengthBucketSampler(7),
            LengthBucketSampler(10),
            TruncatedBPTTSampler(1),
            TruncatedBPTTSampler(5),
        ]
    ),
    st.integers(1, 200),
    st.booleans(),
)
def test_every_sampler_scores_each_attempt_once(lengths, sampler, batch_size, is_training):
    dataset = make_random_dataset(lengths)
    rng = np.random.default_rng(0) if is_training else None
    log_indices = []
    for indices in sampler.iter_indices(dataset.log, batch_size, rng):
        batch = BatchSource(dataset.log, dataset.course, "cpu", torch.float32).make_batch(indices)
        scored_indices = batch.scored.gather(batch.log_indices).tolist()
        assert batch.scored.gather(batch.correct).tolist() == list(
            dataset.log.correct[scored_indices]
        )
        last_attempts = indices.starts + indices.lengths - 1
        assert all(dataset.log.student[indices.starts] == dataset.log.student[last_attempts])
        log_indices += scored_indices
    assert sorted(log_indices) == list(range(len(dataset.log)))


@given(HISTORY_LENGTHS)
def test_a_predicted_attempt_has_its_whole_history_or_half_a_window(lengths):
    log = make_random_dataset(lengths).log
    for indices in LengthBucketSampler(10).iter_indices(log, 50, None):
        assert all((log.step[indices.starts] == 0) | (indices.context_lengths == 5))


@given(HISTORY_LENGTHS, st.integers(1, 60))
def test_a_bptt_row_continues_the_same_row_of_the_previous_batch(lengths, batch_size):
    log, ends = make_random_dataset(lengths).log, np.array([], dtype=int)
    for indices in TruncatedBPTTSampler(5).iter_indices(log, batch_size, np.random.default_rng(0)):
        assert all(indices.fresh == (log.step[indices.starts] == 0))
        assert all(indices.starts[~indices.fresh] == ends[np.flatnonzero(~indices.fresh)])
        ends = indices.starts + indices.lengths


def test_length_buckets_add_under_20_percent_padding():
    log = simulate(student_count=2000).log
    batches = LengthBucketSampler().iter_indices(log, 2048, np.random.default_rng(0))
    padded_size = sum(len(indices.lengths) * indices.lengths.max() for indices in batches)
    assert padded_size < 1.2 * len(log)


def test_sparse_memory_matches_ordinary_indexing():
    def run_recurrence(initial_values):
        memory, total = SparseMemory(), 0
        rows = memory.initialize_then_read(initial_values, torch.tensor([0, 1]))
        for write, read in [([0, 1], [1, 2]), ([1, 3], [1, 1]), ([2, 0], [0, 3])]:
            rows = memory.write_then_read(torch.tensor(write), rows.sin(), torch.tensor(read))
            total = total + rows
        return total

    values = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    sin_sin = values[1].sin().sin()
    expected = [values[1].sin() + sin_sin + sin_sin.sin(), values[2] + sin_sin + values[2].sin()]
    torch.testing.assert_close(run_recurrence(values), torch.stack(expected))
    assert torch.autograd.gradcheck(run_recurrence, values)


def train_dkt(dataset, **settings):
    model = DKT(DKT.create_config("cpu", {"width": 16} | settings), dataset.course, Context())
    students = split_students(dataset.log.n_students, 0)
    valid = dataset.log.select(students.valid)
    return model, valid, model.fit(dataset.log.select(students.train), valid)


def test_training_learns_stops_early_and_restores_the_best_epoch():
    model, valid, summary = train_dkt(simulate(), patience=2, learning_rate=0.03)
    aucs = [epoch["valid_auc"] for epoch in summary.curve]
    assert np.argmax(aucs) == len(aucs) - 3
    assert metrics.compute_auc(valid.correct, model.predict(valid)) == max(aucs) > 0.62


def test_count_flops_includes_the_lstm():
    model, valid, _ = train_dkt(make_random_dataset([10] * 30), max_epochs=1)
    assert model.count_flops(valid) == 2 * 4 * 16 * (16 + 16)


def test_a_nan_loss_raises_an_error(monkeypatch):
    forward = DKT.forward
    monkeypatch.setattr(DKT, "forward", lambda self, batch: forward(self, batch) * torch.nan)
    with pytest.raises(LearnbenchError, match="NaN or infinity in epoch 1"):
        train_dkt(make_random_dataset([10] * 30))
