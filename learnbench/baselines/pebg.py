"""Pre-trained question embeddings from the bipartite graph, under DKT."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import gate_by_answer, previous
from learnbench.benchmark.kt.log import Course, Log
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel
from learnbench.benchmark.model import PositiveInt

_PRETRAIN_BATCH_SIZE = 256  # questions


@dataclass(frozen=True, kw_only=True)
class PEBGConfig(NeuralConfig):
    width: int = 128  # of a question's embedding and of the LSTM
    vertex_width: PositiveInt = 64
    dropout: float = 0.5  # in pre-training
    pretrain_epochs: PositiveInt = 200
    pretrain_learning_rate: float = 1e-3


class Pretrainer(nn.Module):
    """Learns question and KC vectors that predict graph relations and question difficulty."""

    def __init__(self, course: Course, config: PEBGConfig) -> None:
        super().__init__()
        vertex_width = config.vertex_width
        self.question = nn.Embedding(course.n_questions, vertex_width, sparse=True)
        nn.init.normal_(self.question.weight, std=0.1)
        self.concept = nn.Parameter(0.1 * torch.randn(course.n_kcs, vertex_width))
        self.attribute = nn.Parameter(0.1 * torch.randn(vertex_width))
        self.product = cpu_ops.Linear(3 * vertex_width + 3, config.width)
        self.difficulty = nn.Sequential(
            cpu_ops.Dropout(config.dropout), cpu_ops.Linear(config.width, 1)
        )
        self.question_set = torch.as_tensor(course.question_set).long()
        self.tags = torch.as_tensor(course.set_has_kc).float()
        if course.untagged_kc is not None:
            self.tags[:, course.untagged_kc] = 0
        self.kcs_related = (self.tags.T @ self.tags).sign()

    def embed_questions(self, questions: Tensor) -> Tensor:
        vectors = self.question(questions)
        kcs = F.normalize(self.tags[self.question_set[questions]], p=1, dim=1) @ self.concept
        attribute = self.attribute.expand_as(vectors)
        pairs = ((vectors, kcs), (vectors, attribute), (kcs, attribute))
        products = [(left * right).sum(dim=1, keepdim=True) for left, right in pairs]
        return self.product(torch.cat([vectors, kcs, attribute, *products], dim=1)).relu()

    def compute_loss(self, questions: Tensor, sampled_questions: Tensor, rates: Tensor) -> Tensor:
        """Return the loss. `rates` holds each question's correct rate, or NaN if unanswered."""
        vectors, tags = self.question(questions), self.tags[self.question_set[questions]]
        shares_kc = tags @ self.tags[self.question_set[sampled_questions]].T > 0
        is_related = shares_kc | (questions[:, None] == sampled_questions)
        relations = (
            (vectors @ self.concept.T, tags),
            (vectors @ self.question(sampled_questions).T, is_related.float()),
            (self.concept @ self.concept.T, self.kcs_related),
        )
        is_answered = ~rates.isnan()
        predicted_rates = self.difficulty(self.embed_questions(questions[is_answered]))[:, 0]
        errors = predicted_rates - rates[is_answered]
        difficulty_loss = errors.square().sum() / max(1, len(errors))
        return difficulty_loss + sum(
            F.binary_cross_entropy_with_logits(logits, targets) for logits, targets in relations
        )


class PEBG(NeuralModel[PEBGConfig]):
    """Liu et al., "Improving Knowledge Tracing via Pre-training Question Embeddings", IJCAI 2020.

    Departures: difficulty comes from training students only. The authors' script uses
    all students, which leaks. Pairs of questions are sampled, not enumerated. No dataset here has
    response times or question types, so the attribute is a constant. The embeddings stay frozen.
    """

    Config = PEBGConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"vertex_width": 32, "pretrain_epochs": 100, "learning_rate": 3e-3}}
    needs = ("questions", "kcs")
    max_kcs = 2000  # the pre-training loss is quadratic in the KC count
    embeddings: Tensor

    def build(self) -> None:
        width = self.config.width
        self.register_buffer("embeddings", torch.zeros(self.course.n_questions, width))
        self.lstm = nn.LSTM(2 * width, width, batch_first=True)
        self.head = cpu_ops.Linear(2 * width, 1)

    def prepare(self, train: Log) -> dict[str, float | None]:
        config, question_count = self.config, self.course.n_questions
        self.context.report("pre-training embeddings")
        correct_counts = np.bincount(train.question, train.correct, question_count)
        attempt_counts = np.bincount(train.question, minlength=question_count)
        rates = torch.as_tensor(correct_counts).float() / torch.as_tensor(attempt_counts)
        network = Pretrainer(self.course, config)
        table = network.question.weight
        dense_parameters = [tensor for tensor in network.parameters() if tensor is not table]
        # SparseAdam updates only the batch's rows, so an epoch is linear in the question count.
        optimizers = [
            torch.optim.SparseAdam([table], config.pretrain_learning_rate),
            torch.optim.Adam(dense_parameters, config.pretrain_learning_rate, fused=True),
        ]
        for _ in range(config.pretrain_epochs):
            for questions in torch.randperm(question_count).split(_PRETRAIN_BATCH_SIZE):
                sampled_questions = torch.randint(question_count, (_PRETRAIN_BATCH_SIZE,))
                loss = network.compute_loss(questions, sampled_questions, rates[questions])
                network.zero_grad()
                loss.backward()
                for optimizer in optimizers:
                    optimizer.step()
        with torch.no_grad():
            chunks = torch.arange(question_count).split(4096)
            self.embeddings = torch.cat([network.embed_questions(chunk) for chunk in chunks])
        return {"pretrain_loss": loss.item()}

    def forward(self, batch: Batch) -> Tensor:
        question = take(self.embeddings, batch.question)
        states, _ = self.lstm(gate_by_answer(question, batch))
        return self.head(torch.cat([previous(states), question], dim=-1))[..., 0]

    def count_parameters(self) -> int:
        return super().count_parameters() + self.embeddings.numel()
