"""Deep Knowledge Tracing."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from learnbench.benchmark.kt import trainer
from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.layers import Interaction, KCReadout, previous
from learnbench.benchmark.kt.log import Floats, Ints, Log
from learnbench.benchmark.kt.neural import NeuralConfig, NeuralModel


@dataclass(frozen=True, kw_only=True)
class DKTConfig(NeuralConfig):
    width: int = 200  # of the embeddings and the LSTM


class DKT(NeuralModel[DKTConfig]):
    """Piech et al., "Deep Knowledge Tracing", NeurIPS 2015.

    Departures: the input embedding is learned, as in pyKT. An attempt with several KCs takes the
    mean of their embeddings and of their logits. The LSTM reads the whole history.
    """

    Config = DKTConfig
    supports_fixed_shapes = True
    knows_only_kcs = True
    profiles = {"cpu": {"learning_rate": 3e-3}}

    def build(self) -> None:
        width = self.config.width
        self.interaction = Interaction(self.course, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.dropout = cpu_ops.Dropout(self.config.dropout)
        self.readout = KCReadout(self.course, width)

    def forward(self, batch: Batch) -> Tensor:
        return self.readout(self.dropout(previous(self._compute_states(batch))), batch)

    @torch.no_grad()
    def predict_next(self, log: Log, questions: Ints) -> Floats:
        states = trainer.compute_final_states(self, log, self._compute_states)
        candidates = Batch.from_questions(questions, self.course, self.context.device, states.dtype)
        weights, bias = self.readout.weights(candidates)[0], self.readout.bias(candidates)[..., 0]
        logits = states @ weights.T + bias
        return logits.double().sigmoid().cpu().numpy()

    def _compute_states(self, batch: Batch) -> Tensor:
        return self.lstm(self.interaction(batch))[0]
