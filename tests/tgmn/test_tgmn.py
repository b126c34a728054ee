"""TGMN against the paper's equations, written densely for one student and one step at a time."""

import numpy as np
import pytest
import torch
from torch_geometric.nn import DenseGCNConv

from learnbench.benchmark.kt.datasets.dataset import build_dataset
from learnbench.benchmark.kt.datasets.simulator import simulate
from learnbench.tgmn._context import WindowContext
from learnbench.tgmn._keys import MAX_HOPS, pretrain_keys, sample_hop_pairs
from learnbench.tgmn.tgmn import TGMN
from tests.helpers import (
    assert_matches_reference,
    build_model,
    compute_logits_in_log_order,
    make_random_dataset,
)

DATASET = make_random_dataset([1, 4, 5, 13, 7, 2, 9, 3, 11, 6, 4, 8], question_count=14, kc_count=9)
KC_COUNT = DATASET.course.n_kcs


def build_tgmn(**settings):
    """Use a high temperature and a high decay, so that every term affects the output."""
    defaults = {
        "window": 4,
        "pretrain_steps": 3,
        "temperature": 0.5,
        "decay": 0.2,
        "slots": KC_COUNT,
    }
    return build_model(TGMN, DATASET, **defaults | settings)


def compute_eq2_relevancy(model, key):
    scores = torch.exp(model.kc_keys @ key / model.config.temperature)
    return scores / scores.sum()


def compute_eq3_adjacency(model):
    return torch.softmax(model.reader.queries @ model.kc_keys.T / model.config.width**0.5, dim=1)


def compute_eq4_propagation(model):
    adjacency = compute_eq3_adjacency(model)
    first_quartile = np.quantile(adjacency.detach().numpy(), 0.25)
    degrees = ((adjacency >= first_quartile).double() + torch.eye(KC_COUNT)).sum(dim=1)
    normalizer = torch.diag(degrees**-0.5)
    return (0.75 * KC_COUNT + 1) * normalizer @ (adjacency + torch.eye(KC_COUNT)) @ normalizer


def compute_eq4_5_read(model, memory, weights):
    hidden = memory
    for layer in (model.reader.first, model.reader.second):
        hidden = torch.relu(
            compute_eq4_propagation(model) @ (weights[:, None] * hidden) @ layer.lin.weight.T
        )
    return torch.tanh(model.reader.summary(hidden.flatten()))


def compute_eq6_7_context(model, key, past):
    lower_state = upper_state = torch.zeros(model.config.width, dtype=torch.float64)
    if past and model.config.sequence_context:
        scores = torch.stack([key @ past_key for past_key, _ in past]) / model.config.temperature
        for weight, (_, update) in zip(scores.softmax(dim=0), past, strict=True):
            lower_state = model.sequence.lower(weight * update, lower_state)
            upper_state = model.sequence.upper(lower_state, upper_state)
    return upper_state


def compute_eq10_update(model, mastery, logit, answer):
    predicted = int(torch.sigmoid(logit) > 0.5) if model.config.status_encoding else 0
    return model.status_codes[2 * predicted + answer] + mastery


def apply_eq11_14_write(model, memory, weights, update):
    erase, add = model.erase_add(update).chunk(2)
    memory = memory * (1 - torch.outer(weights, erase.sigmoid())) + torch.outer(weights, add.tanh())
    return memory * ((1 - model.config.decay) ** (1 - weights))[:, None]


def run_algorithm_1(model, history):
    memory, past = model.initial_values, []
    for step, (question, _, answer) in enumerate(history):
        if step and step % model.config.window == 0:
            memory, past = memory.detach(), []
        key = model.question_keys[model.course.question_set[question]]
        if model.config.train_keys_from == 1:
            key = key + model.key_offsets[question]
            key = key / key.norm()
        weights = compute_eq2_relevancy(model, key)
        weights = weights * (weights >= weights.sort(descending=True).values[model.slots - 1])
        mastery = torch.cat(
            [compute_eq4_5_read(model, memory, weights), compute_eq6_7_context(model, key, past)]
        )
        logit = model.answer(mastery)  # Eq. 8
        yield logit
        update = compute_eq10_update(model, mastery, logit, answer)
        memory = apply_eq11_14_write(model, memory, weights, update)
        past.append((key, update))


def test_eq2_relevancy():
    model = build_tgmn()
    key = model.question_keys[3]
    torch.testing.assert_close(model.compute_relevancy(key), compute_eq2_relevancy(model, key))


def test_eq3_and_4_propagation():
    model = build_tgmn()
    torch.testing.assert_close(
        model.reader.compute_propagation_matrix(model.kc_keys), compute_eq4_propagation(model)
    )


def test_eq4_layer_matches_pyg_dense_gcn():
    layer, x = build_tgmn().reader.first, torch.randn(3, KC_COUNT, 8, dtype=torch.float64)
    pyg = DenseGCNConv(8, 8, bias=False).double()
    pyg.load_state_dict(layer.state_dict())
    # PyG does not rescale an adjacency whose row sums are below 1.
    adjacency = torch.rand(KC_COUNT, KC_COUNT, dtype=torch.float64) / KC_COUNT
    torch.testing.assert_close(layer(x, adjacency), pyg(x, adjacency, add_loop=False).relu())


def test_eq4_and_5_read():
    model, memory = build_tgmn(), torch.randn(KC_COUNT, 8, dtype=torch.float64)
    weights, edges = (
        compute_eq2_relevancy(model, model.question_keys[0]),
        compute_eq4_propagation(model),
    )
    read = model.reader(memory[None], weights[None, :, None], edges, edges)[0]
    torch.testing.assert_close(read, compute_eq4_5_read(model, memory, weights))


def test_eq6_and_7_context():
    model, updates = build_tgmn(), torch.randn(5, 16, dtype=torch.float64)
    keys = model.question_keys[[0, 2, 0, 1, 2]]
    window_context = WindowContext(model.sequence, keys[None])
    for step in range(1, 5):
        expected = compute_eq6_7_context(
            model, keys[step], list(zip(keys[:step], updates, strict=False))
        )
        torch.testing.assert_close(
            window_context.advance_step(updates[None, step - 1])[0], expected
        )


def test_recurrent_dropout_acts_in_training_only():
    model = build_tgmn()
    eval_logits = compute_logits_in_log_order(model, DATASET)
    train_logits = compute_logits_in_log_order(model.train(), DATASET)
    has_state = torch.as_tensor(DATASET.log.step % 4 >= 2)
    assert (eval_logits != train_logits)[has_state].all()
    torch.testing.assert_close(
        eval_logits[DATASET.log.step < 2], train_logits[DATASET.log.step < 2]
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"slots": 3},
        {"slots": 4, "train_keys_from": 1},
        {"slots": 3, "decay": 0},
        {"slots": 3, "sequence_context": False},
        {"slots": 3, "status_encoding": False},
        {"slots": 3, "window": 1},
    ],
    ids=str,
)
def test_logits_and_gradients_match_algorithm_1(settings):
    assert_matches_reference(build_tgmn(**settings), DATASET, run_algorithm_1)


def test_slot_count_is_at_least_the_largest_kc_count_of_a_question():
    assert build_tgmn(slots=1).slots == 3


def test_with_pretrained_keys_sparse_addressing_is_close_to_dense_addressing():
    dataset = simulate(student_count=20)
    sparse, dense = (build_model(TGMN, dataset, width=32, slots=slots) for slots in (4, 20))
    assert sparse.slots < dense.slots
    difference = (
        compute_logits_in_log_order(sparse, dataset).sigmoid()
        - compute_logits_in_log_order(dense, dataset).sigmoid()
    )
    assert difference.abs().mean() < 0.005


def make_chain_dataset(length):
    """Tag question i with KC i and KC i + 1."""
    tags = {index: [f"{index:02}", f"{index + 1:02}"] for index in range(length)}
    return build_dataset(
        student=[0] * length, question=range(length), correct=[0] * length, tags=tags
    )


def test_hops_are_capped_distances_in_the_bipartite_graph():
    for pairs in sample_hop_pairs(make_chain_dataset(8).course, np.random.default_rng(0)):
        assert set(pairs[:, 2]) == set(range(MAX_HOPS + 1))
        assert all(pairs[:, 2] == np.minimum(abs(pairs[:, 0] - pairs[:, 1]), MAX_HOPS))


def test_pretraining_learns_hops_and_addresses_the_kcs_of_each_question():
    course = make_chain_dataset(15).course
    torch.manual_seed(0)
    kc_keys, set_keys, hop_error = pretrain_keys(
        course, width=32, temperature=0.05, step_count=400, seed=0
    )
    relevancy = torch.softmax(set_keys @ kc_keys.T / 0.05, dim=1)
    weights = relevancy.gather(1, torch.as_tensor(course.set_kcs).long())
    assert weights.sum(dim=1).min() > 0.95
    assert weights.min() > 0.3
    assert hop_error < 0.25
