"""The temporal graph memory: the base class of TGMN, its variants and TGMN-plus."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt import metrics
from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.contract import State
from learnbench.benchmark.kt.kit.memory import split_erase_add
from learnbench.benchmark.kt.kit.recurrent_linear import RecurrentLinear
from learnbench.benchmark.kt.kit.sparse_memory import SparseMemory
from learnbench.benchmark.kt.log import Log
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel
from learnbench.benchmark.kt.sampling import TruncatedBPTTSampler
from learnbench.benchmark.model import Between, PositiveInt, Profiles, SearchSpace, check_setting
from learnbench.benchmark.pretrained.loading import BERT, make_encoder_field
from learnbench.tgmn._context import SequenceContext, WindowContext
from learnbench.tgmn._text_embeddings import embed_texts

_TRAIN_AUC_STUDENTS = 200  # sample size for the learning curve's `train_auc`


@dataclass(frozen=True, kw_only=True)
class TGMNConfig(NeuralConfig):
    width: int = 512  # of keys, values, queries and the GRU
    batch_attempts: PositiveInt = 480  # 32 rows of one window
    window: PositiveInt = 15  # S, the number of attempts after which the sequence context resets
    decay: float = 0.02  # gamma of Eq. 14
    temperature: float = 0.05  # tau of Eq. 2 and 6
    slots: PositiveInt = 4  # addressed per step; the KC count gives the dense form
    text_keys: bool = True  # initialize keys from question and KC text, if the course has text
    text_encoder: str = make_encoder_field(BERT, labeled=False)
    pretrain: bool = True
    pretrain_steps: PositiveInt = 400
    # Question keys are fine-tuned if the median answer count per question is at least this value.
    train_keys_from: int = 50
    sequence_context: bool = True
    status_encoding: bool = True  # False encodes the answer without the prediction
    training_curve: bool = False  # also record the AUC on training students after each epoch

    def __post_init__(self) -> None:
        super().__post_init__()
        check_setting(0 <= self.decay < 1, "decay", self.decay, "in [0, 1)")
        check_setting(0 < self.temperature <= 1, "temperature", self.temperature, "in (0, 1]")


TGMNConfigT = TypeVar("TGMNConfigT", bound=TGMNConfig)
# Maps (step, mastery vector) to (logit, the update of Eq. 10 without the status code).
HeadFunction = Callable[[int, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class WindowOutput:
    logits: Tensor  # (rows, steps)
    keys: Tensor  # (rows, steps, d)
    updates: Tensor  # (steps, rows, 2d), detached
    values: Tensor  # (rows, KCs, d), the memory after the last step, detached


class GraphMemory(NeuralModel[TGMNConfigT]):
    Config: ClassVar[type[NeuralConfig]] = TGMNConfig
    profiles: ClassVar[Profiles] = {
        "cpu": {"width": 32, "batch_attempts": 960, "learning_rate": 3e-3}
    }
    space: ClassVar[SearchSpace] = {"decay": Between(0.0, 0.1), "window": (5, 10, 15)}
    supports_fixed_shapes = True
    max_kcs = 2000  # the adjacency is quadratic in the KC count
    predicts_in_float64 = True  # the status of Eq. 10 is a threshold on the prediction

    kc_keys: Tensor
    question_keys: Tensor  # one row per question if `own_keys`, otherwise one per KC set
    status_codes: Tensor
    trains_keys: Tensor

    def build(self) -> None:
        from learnbench.tgmn._graph import GraphReader  # torch-geometric is slow to import

        config, course, width = self.config, self.course, self.config.width
        self.slots = min(course.n_kcs, max(config.slots, course.set_kcs.shape[1]))
        self.register_buffer("kc_keys", torch.zeros(course.n_kcs, width))
        self.reads_text = config.text_keys and course.question_text is not None
        self.own_keys = self.reads_text or not config.pretrain
        key_count = course.n_questions if self.own_keys else course.n_sets
        self.register_buffer("question_keys", torch.zeros(key_count, width))
        self.register_buffer("status_codes", torch.randn(4, 2 * width))
        self.register_buffer("trains_keys", torch.tensor(False))
        self.key_offsets = nn.Parameter(torch.zeros(course.n_questions, width))
        self.initial_values = nn.Parameter(0.1 * torch.randn(course.n_kcs, width))
        self.reader = GraphReader(course.n_kcs, width)
        if config.sequence_context:
            self.sequence = SequenceContext(width, config.dropout, config.temperature)
        self.answer: nn.Module = nn.Linear(2 * width, 1)
        self.erase_add = nn.Linear(2 * width, 2 * width)

    def prepare(self, train: Log) -> dict[str, float | None]:
        # NetworkX is slow to import.
        from learnbench.tgmn._keys import make_untrained_keys, pretrain_keys

        config, course, text_embeddings, hop_error = self.config, self.course, None, None
        self.context.report("initializing keys")
        if self.own_keys:
            questions = np.arange(course.n_questions)
            course = replace(course, question_set=questions, set_kcs=course.question_kcs)
        if self.reads_text:
            texts = [*(course.kc_text or ()), *(course.question_text or ())]
            text_embeddings = embed_texts(texts, config.text_encoder)
        if config.pretrain:
            self.kc_keys, self.question_keys, hop_error = pretrain_keys(
                course,
                width=config.width,
                temperature=config.temperature,
                step_count=config.pretrain_steps,
                seed=self.context.seed,
                text_embeddings=text_embeddings,
            )
        else:
            node_counts = [course.n_kcs, course.n_questions]
            keys = make_untrained_keys(sum(node_counts), config.width, text_embeddings)
            self.kc_keys, self.question_keys = keys.split(node_counts)
        median_answer_count = np.median(np.bincount(train.question, minlength=course.n_questions))
        self.trains_keys = torch.tensor(median_answer_count >= config.train_keys_from)
        self._copy_key_mode_to_host()
        addressed_relevancy = self.select_slots(self.question_keys)[0].sum(dim=(1, 2)).numpy()
        dropped_relevancy = 1 - addressed_relevancy[course.question_set[train.question]].mean()
        return {"hop_error": hop_error, "dropped_relevancy": max(0.0, dropped_relevancy)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._copy_key_mode_to_host()

    def _copy_key_mode_to_host(self) -> None:
        """Mirror the `trains_keys` buffer in Python, where a step reads it without a GPU sync."""
        self._uses_key_offsets = bool(self.trains_keys)
        self.key_offsets.requires_grad_(self._uses_key_offsets)

    def observe(self, train: Log) -> dict[str, float | None]:
        if not self.config.training_curve:
            return {}
        sample = train.select(np.arange(min(train.n_students, _TRAIN_AUC_STUDENTS)))
        return {"train_auc": metrics.compute_auc(sample.correct, self.predict(sample))}

    def make_sampler(self) -> TruncatedBPTTSampler:
        return TruncatedBPTTSampler(self.config.window)

    def compute_relevancy(self, keys: Tensor) -> Tensor:
        """Map question `keys` (..., d) to weights (..., KCs), by Eq. 2."""
        return (keys @ self.kc_keys.T / self.config.temperature).softmax(dim=-1)

    def forward(self, batch: Batch) -> Tensor:
        """Run one window, starting from the detached memory of the previous window."""
        initial_values = self.initial_values.expand(len(batch.fresh), -1, -1)
        output = self.run_window(batch, batch.load_carried_state(initial_values))
        batch.store_carried_state(output.values)
        return output.logits

    def make_head_function(self, batch: Batch) -> HeadFunction:
        return lambda _, mastery: (self.answer(mastery)[:, 0], mastery)  # Eq. 8

    def run_window(self, batch: Batch, start_values: Tensor) -> WindowOutput:
        """Run one window of Algorithm 1 from the memory `start_values`, (rows, KCs, d)."""
        config, kc_count = self.config, self.course.n_kcs
        row_count, step_count = batch.question.shape
        unique_keys, key_indices = self.compute_unique_keys(batch)
        weights, slots = (take(table, key_indices.T) for table in self.select_slots(unique_keys))
        keys, apply_head = take(unique_keys, key_indices), self.make_head_function(batch)
        inner_edges, outgoing_edges = self.select_edges(slots)
        row_offsets = kc_count * torch.arange(row_count, device=slots.device)[:, None]
        flat_slots = (slots + row_offsets).flatten(1)
        # Eq. 14 scales an unaddressed slot by the same factor at every step, so that decay is
        # applied lazily, when the slot is next read.
        retention = weights.new_full((), 1 - config.decay)
        idle_steps, final_idle_steps = _count_idle_steps(flat_slots, row_count * kc_count)
        idle_retention = (retention**idle_steps).view_as(weights)
        write_retention = retention ** (1 - weights)

        memory = SparseMemory()
        values = memory.initialize_then_read(start_values.flatten(0, 1), flat_slots[0])
        window_context = WindowContext(self.sequence, keys) if config.sequence_context else None
        context = keys.new_zeros(row_count, config.width)
        summary_layer = RecurrentLinear(self.reader.summary.weight)
        logits, updates = [], []
        step_inputs = zip(weights.unbind(), write_retention.unbind(), strict=True)
        for step, (step_weights, step_retention) in enumerate(step_inputs):
            values = values.view(row_count, self.slots, -1) * idle_retention[step]
            read = self.reader(
                values, step_weights, inner_edges[step], outgoing_edges[step], summary_layer
            )
            logit, base_update = apply_head(step, torch.cat([read, context], dim=1))
            status = batch.correct[:, step]
            if config.status_encoding:
                status = status + 2 * (logit > 0)
            update = base_update + self.status_codes[status]  # Eq. 10
            erase, add = split_erase_add(self.erase_add(update).unsqueeze(1))  # Eq. 11 and 12
            change = torch.addcmul(add, values, erase, value=-1)
            values = torch.addcmul(values, step_weights, change) * step_retention  # Eq. 13 and 14
            next_slots = flat_slots[(step + 1) % step_count]
            values = memory.write_then_read(flat_slots[step], values.flatten(0, 1), next_slots)
            if window_context and step + 1 < step_count:
                context = window_context.advance_step(update)  # Eq. 7
            logits.append(logit)
            updates.append(update.detach())
        final_values = memory.values * retention ** final_idle_steps[:, None]
        return WindowOutput(
            logits=torch.stack(logits, dim=1),
            keys=keys,
            updates=torch.stack(updates),
            values=final_values.view(row_count, kc_count, -1),
        )

    def compute_unique_keys(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the batch's unique keys (keys, d), and each attempt's index into them."""
        if not (self.own_keys or self._uses_key_offsets):
            return self.question_keys[batch.sets], batch.kc_set
        questions = batch.question.flatten()
        if batch.has_fixed_shape:  # one key per attempt
            indices = torch.arange(len(questions), device=questions.device).view_as(batch.question)
        else:
            questions, indices = batch.question.unique(return_inverse=True)
        sets = torch.empty_like(questions).index_put_((indices,), batch.sets[batch.kc_set])
        keys = self.question_keys[questions if self.own_keys else sets]
        if self._uses_key_offsets:
            keys = F.normalize(keys + take(self.key_offsets, questions), dim=1)
        return keys, indices

    def select_slots(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Return each key's top relevancy weights (keys, slots, 1) and their KCs (keys, slots)."""
        relevancy = self.compute_relevancy(keys)
        slots = relevancy.topk(self.slots).indices.sort().values
        return relevancy.gather(1, slots).unsqueeze(-1), slots

    def select_edges(self, slots: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Return, per step, the propagation between its `slots`, and from them to all KCs."""
        propagation = self.reader.compute_propagation_matrix(self.kc_keys)
        if self.slots == len(propagation):  # the dense form: all rows share the full matrix
            return [propagation] * len(slots), [propagation] * len(slots)
        inner_indices = slots[..., None] * len(propagation) + slots[..., None, :]
        inner_edges = take(propagation.flatten(), inner_indices)
        outgoing_edges = take(propagation.T.contiguous(), slots)
        return list(inner_edges.unbind()), [columns.mT for columns in outgoing_edges.unbind()]


def _count_idle_steps(flat_slots: Tensor, slot_count: int) -> tuple[Tensor, Tensor]:
    """Count the steps since a slot's last write: at each read, and for all slots at the end."""
    idle_since = flat_slots.new_zeros(slot_count)
    idle_steps = []
    for step, step_slots in enumerate(flat_slots):
        idle_steps.append(step - idle_since[step_slots])
        idle_since.index_fill_(0, step_slots, step + 1)
    return torch.stack(idle_steps), len(flat_slots) - idle_since
