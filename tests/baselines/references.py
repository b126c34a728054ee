"""Reference implementations of the neural baselines: one student and one step at a time.

Each follows the model's paper. A reference takes the model, for its weights, and a history of
(question, KCs, answer) tuples, and returns an iterable of logits. `REFERENCES` lists them.
"""

import math
from functools import partial

import torch
from torch.nn import functional as F

from tests.helpers import make_student_log


def embed_kcs(table, kcs):
    return table.weight[kcs].mean(dim=0)


def embed_interaction(table, kcs, answer):
    return embed_kcs(table, kcs).chunk(2)[answer]


def embed_interactions(model, history):
    return [embed_interaction(model.interaction, kcs, answer) for _, kcs, answer in history]


def embed_history(model, history):
    """Return tensors of the KC embeddings, question indices and answers."""
    questions, kc_lists, answers = zip(*history, strict=True)
    concept = torch.stack([embed_kcs(model.concept, kcs) for kcs in kc_lists])
    return concept, torch.tensor(questions), torch.tensor(answers)


def compute_all_kc_logits(readout, state):
    return readout.weights.weight @ state + readout.bias.weight[:, 0]


def make_zeros(*shape):
    return torch.zeros(*shape, dtype=torch.float64)


def compute_previous_states(lstm, inputs):
    return [make_zeros(lstm.hidden_size), *lstm(torch.stack(inputs))[0][:-1]]


def gate_by_answer(x, answer):
    return torch.cat([x * (1 - answer), x * answer])


def run_apex(model, history):
    network, (questions, kc_lists, answers) = model.averaged, zip(*history, strict=True)
    raw_features = model.compute_features(make_student_log(questions, answers), model.known)
    scaled_features = (torch.as_tensor(raw_features) - model.centre) * model.scale
    features = scaled_features.nan_to_num().clamp(*model.bounds)
    encoded = [
        network.encoder(x) + embed_kcs(network.kcs, kcs)
        for x, kcs in zip(features, kc_lists, strict=True)
    ]
    gates = [network.answers[answer].chunk(2) for answer in answers]
    inputs = [x * (1 + scale) + shift for x, (scale, shift) in zip(encoded, gates, strict=True)]
    states = compute_previous_states(network.lstm, inputs)
    for state, x, step_features in zip(states, encoded, features, strict=True):
        yield network.head(torch.cat([state, x, state * x])) + step_features @ network.direct


def run_dkt(model, history):
    states = compute_previous_states(model.lstm, embed_interactions(model, history))
    for (_, kcs, _), state in zip(history, states, strict=True):
        yield compute_all_kc_logits(model.readout, state)[kcs].mean()


def read_memory(memory, values, kcs):
    concept = embed_kcs(memory.concept, kcs)
    weights = torch.softmax(memory.keys @ concept, dim=0)
    return weights, torch.tanh(memory.from_read(weights @ values) + memory.from_concept(concept))


def write_memory(memory, values, weights, vector):
    erase, add = memory.erase_add(vector).chunk(2)
    return values * (1 - torch.outer(weights, erase.sigmoid())) + torch.outer(weights, add.tanh())


def run_dkvmn(model, history):
    memory, values = model.memory, model.memory.initial
    for _, kcs, answer in history:
        weights, summary = read_memory(memory, values, kcs)
        yield model.head(summary)
        interaction = embed_interaction(memory.interaction, kcs, answer)
        values = write_memory(memory, values, weights, interaction)


def run_skvmn(model, history):
    memory, values = model.memory, model.memory.initial
    state, states_by_identity = model.initial.chunk(2), {}
    for _, kcs, answer in history:
        weights, summary = read_memory(memory, values, kcs)
        memberships = [max(0, min((x - 0.075) / 0.013, (1 - x) / 0.912)) for x in weights.tolist()]
        identity = tuple(0 if x < 0.1 else 1 if x < 0.6 else 2 for x in memberships)
        state = model.lstm(summary, states_by_identity.get(identity, state))
        states_by_identity[identity] = state
        yield model.head(state[0])
        interaction = embed_interaction(memory.interaction, kcs, answer)
        write_vector = model.from_summary(summary) + model.from_interaction(interaction)
        values = write_memory(memory, values, weights, write_vector)


def run_dgmn(model, history):
    memory, values, config = model.memory, model.memory.initial, model.config
    last_steps, activation_counts = make_zeros(config.slots), make_zeros(config.slots)
    for step, (_, kcs, answer) in enumerate(history, start=1):
        weights, summary = read_memory(memory, values, kcs)
        features = [weights * (step - last_steps).log1p(), weights * activation_counts.log1p()]
        forgetting = model.forgetting(torch.cat(features)).tanh()
        gate = model.gate(torch.cat([summary, forgetting])).sigmoid()
        similarity = F.cosine_similarity(values[:, None], values[None], dim=-1)
        adjacency = (similarity * (similarity >= config.min_similarity)).fill_diagonal_(1)
        normalizer = torch.diag(adjacency.sum(dim=1) ** -0.5)
        adjacency = normalizer @ adjacency @ normalizer
        hidden = model.second(adjacency @ model.first(adjacency @ memory.keys).relu()).relu()
        gated_summary = gate * summary + (1 - gate) * forgetting
        yield model.head(torch.cat([gated_summary, model.graph_summary(weights @ hidden).tanh()]))
        is_active = weights >= config.active_share * weights.max()
        last_steps = torch.where(is_active, step, last_steps)
        activation_counts = activation_counts + is_active
        interaction = embed_interaction(memory.interaction, kcs, answer)
        values = write_memory(memory, values, weights, interaction)


def apply_block(block, queries, keys, values, *, strict, monotonic=False):
    attention = block.attention
    q = (attention.query or attention.key)(queries).unflatten(1, (attention.heads, -1))
    k = attention.key(keys).unflatten(1, (attention.heads, -1))
    v = attention.value(values).unflatten(1, (attention.heads, -1))
    rows = []
    for t in range(len(queries)):
        key_count = t if strict else t + 1
        scores = torch.einsum("hd,jhd->hj", q[t], k[:key_count]) / math.sqrt(q.size(-1))
        if monotonic and key_count:
            weights = scores.softmax(dim=1).detach()
            distances = [(t - j) * weights[:, j + 1 :].sum(dim=1) for j in range(key_count)]
            rate = F.softplus(attention.decay[:, 0])
            scores = scores * torch.exp(-rate * torch.stack(distances, 1).sqrt()).clamp(min=1e-5)
        rows.append(torch.einsum("hj,jhd->hd", scores.softmax(dim=1), v[:key_count]).flatten())
    x = block.attention_norm(queries + attention.out(torch.stack(rows)))
    return block.ffn_norm(x + block.ffn(x)) if block.ffn else x


def run_sakt(model, history):
    keys = torch.stack(embed_interactions(model, history)) + model.position[: len(history)]
    queries = embed_history(model, history)[0]
    return model.head(apply_block(model.block, queries, keys, keys, strict=True))


def run_akt(model, history):
    concept, questions, answers = embed_history(model, history)
    variation = torch.stack([embed_kcs(model.variation, kcs) for _, kcs, _ in history])
    difficulty = model.difficulty.weight[questions]
    x = question = concept + difficulty * variation
    y = concept + model.answer(answers) + difficulty * (model.answer_variation(answers) + variation)
    for block in model.knowledge_encoder:
        y = apply_block(block, y, y, y, strict=False, monotonic=True)
    for encoder, retriever in zip(model.question_encoder, model.retriever, strict=True):
        x = apply_block(encoder, x, x, x, strict=False, monotonic=True)
        x = apply_block(retriever, x, x, y, strict=True, monotonic=True)
    return model.head(torch.cat([x, question], dim=1))


def run_simplekt(model, history):
    concept, questions, answers = embed_history(model, history)
    variation = torch.stack([embed_kcs(model.variation, kcs) for _, kcs, _ in history])
    question, width = concept + model.difficulty.weight[questions] * variation, model.config.width
    sinusoids = [
        [f(t / 10000 ** (i / width)) for i in range(0, width, 2) for f in (math.sin, math.cos)]
        for t in range(len(history))
    ]
    position = torch.tensor(sinusoids, dtype=torch.float64)
    x = question + position
    for block in model.blocks:
        x = apply_block(block, x, x, concept + model.answer(answers) + position, strict=True)
    return model.head(torch.cat([x, question], dim=1))


def run_at_dkt(model, history):
    concept, questions, _ = embed_history(model, history)
    encoded = model.question.weight[questions] + concept
    for block in model.encoder:
        encoded = apply_block(block, encoded, encoded, encoded, strict=False)
    inputs = torch.stack(embed_interactions(model, history)) + model.encoder_norm(encoded) + concept
    states = compute_previous_states(model.lstm, list(inputs))
    for (_, kcs, _), state in zip(history, states, strict=True):
        yield compute_all_kc_logits(model.readout, model.hidden(state))[kcs].mean()


def run_qikt(model, history):
    concept, questions, answers = embed_history(model, history)
    embeddings = torch.cat([model.question.weight[questions], concept], dim=1)
    question_states, concept_states = (
        compute_previous_states(lstm, list(map(gate_by_answer, inputs, answers, strict=True)))
        for lstm, inputs in ((model.question_lstm, embeddings), (model.concept_lstm, concept))
    )
    table = model.knowledge_out.weight
    for t, (question, kcs, _) in enumerate(history):
        knowledge = table[:, :-1] @ model.knowledge(question_states[t]) + table[:, -1]
        mastery = compute_all_kc_logits(model.mastery_out, model.mastery(concept_states[t]))
        solving_hidden = model.solving(torch.cat([embeddings[t], concept_states[t]]))
        solving = compute_all_kc_logits(model.solving_out, solving_hidden)
        head_logits = knowledge[question], mastery[kcs], solving[kcs]
        yield sum(logits.sigmoid().mean().logit() for logits in head_logits)


def run_rekt(model, history):
    cell_states = [{}, {}, {}]
    for step, (question, kcs, answer) in enumerate(history):
        embedding = model.question.weight[question] + embed_kcs(model.concept, kcs)
        embedding = embedding + model.difficulty.weight[question] * embed_kcs(model.variation, kcs)
        interaction, outputs = embedding + model.answer.weight[answer], []
        keys = ["all", question, tuple(kcs)]
        for cell, states, key in zip(model.tracks, cell_states, keys, strict=True):
            state, last_step = states.get(key, (cell.initial, 0))
            gap = model.gap.weight[1 if key == "all" else min(step - last_step, 199)]
            state = state * cell.forget(torch.cat([state, gap])).sigmoid()
            states[key] = state + cell.update(torch.cat([state, interaction])).tanh(), step
            outputs.append(state)
        yield model.head(torch.cat([*outputs, embedding]))


def run_graph_model(update_state, model, history):
    state = make_zeros(model.course.n_kcs, model.config.width)
    for step, (_, kcs, answer) in enumerate(history):
        state = state.detach() if step % model.config.window == 0 else state
        yield model.readout(state[kcs]).mean()
        state = update_state(model, state, kcs, answer)


def update_gkt_state(model, state, kcs, answer):
    def compute_message(network, x):
        return network.norm(network.second(network.first(x).relu()).relu()[None])[0]

    embeddings = [
        embed_interaction(model.interaction, [kc], answer) if kc in kcs else concept
        for kc, concept in enumerate(model.concept.weight)
    ]
    nodes = torch.cat([state, torch.stack(embeddings)], dim=1)
    sender, rows = nodes[kcs].mean(dim=0), []
    for kc, node in enumerate(nodes):
        if kc in kcs:
            message = compute_message(model.own, node)
        else:
            pair = torch.cat([sender, node])
            message = model.graph[kcs, kc].mean() * compute_message(model.outward, pair)
            message = message + model.graph[kc, kcs].mean() * compute_message(model.inward, pair)
        erased = message - model.strength[kc] * model.erase(message).sigmoid() * message
        rows.append(erased + model.strength[kc] * model.add(message).tanh())
    return model.gru(torch.stack(rows), state)


def update_skt_state(model, state, kcs, answer):
    concepts, sync_share, influence = model.concept.weight, model.config.sync_share, 0
    for kc in kcs:
        new_state = model.temporal(embed_interaction(model.interaction, [kc], answer), state[kc])
        sync = model.sync(torch.cat([state, new_state.expand_as(state), concepts], dim=1)).relu()
        sync = model.similar[kc, :, None] * sync
        sync = sync + (torch.arange(len(state)) == kc)[:, None] * sync.sum(dim=0)
        message = model.propagate(torch.cat([new_state - state[kc], concepts[kc]])).relu()
        propagated = torch.outer(model.prerequisite[kc], message)
        influence += (sync_share * sync + (1 - sync_share) * propagated) / len(kcs)
    return model.spatial(model.aggregate(influence).relu(), state)


def run_pebg(model, history):
    inputs = [gate_by_answer(model.embeddings[question], answer) for question, _, answer in history]
    states = compute_previous_states(model.lstm, inputs)
    for (question, _, _), state in zip(history, states, strict=True):
        yield model.head(torch.cat([state, model.embeddings[question]]))


def run_gikt(model, history):
    neighbors, levels = torch.cat([model.kc_nodes, model.question_kcs]), [model.nodes]
    for layer in model.graph_layers:
        levels.append(layer(levels[-1] + levels[-1][neighbors].mean(dim=1)).tanh())
    questions, _, answers = map(list, zip(*history, strict=True))
    embeddings = model.question(levels[-1][model.course.n_kcs :][questions]).relu()
    interactions = model.interaction(torch.cat([embeddings, model.answer.weight[answers]], dim=1))
    states = compute_previous_states(model.upper, list(model.lower(interactions)[0]))
    for t, (question, kcs, _) in enumerate(history):
        related = [interactions[j] for j in reversed(range(t)) if history[j][1] == kcs]
        left = [states[t], *(3 * (related or [0 * interactions[0]]))[:3]]
        right = [embeddings[t], *levels[-2][model.question_kcs[question]]]
        pairs = [(x, y) for x in left for y in right]
        scores = torch.cat([model.left_score(x) + model.right_score(y) for x, y in pairs])
        yield scores.tanh().softmax(dim=0) @ torch.stack([x @ y for x, y in pairs])


# Keyed by model name. A submitted model needs no entry, so that a submission stays one file.
REFERENCES = {
    "akt": run_akt,
    "apex": run_apex,
    "at-dkt": run_at_dkt,
    "dgmn": run_dgmn,
    "dkt": run_dkt,
    "dkvmn": run_dkvmn,
    "gikt": run_gikt,
    "gkt": partial(run_graph_model, update_gkt_state),
    "pebg": run_pebg,
    "qikt": run_qikt,
    "rekt": run_rekt,
    "sakt": run_sakt,
    "simplekt": run_simplekt,
    "skt": partial(run_graph_model, update_skt_state),
    "skvmn": run_skvmn,
}
