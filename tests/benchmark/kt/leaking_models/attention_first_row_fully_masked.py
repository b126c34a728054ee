import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.layers import Interaction, KCReadout
from learnbench.benchmark.kt.neural import NeuralModel


class AttentionFirstRowFullyMasked(NeuralModel):
    """The causal mask fills with -1e9, so the softmax of the fully masked row 0 is uniform.

    Step 0 averages every answer of the sequence, including its own. Other steps are causal.
    """

    profiles = {"cpu": {"width": 8, "max_epochs": 2}}

    def build(self) -> None:
        width = self.config.width
        self.interaction = Interaction(self.course, width)
        self.query = nn.Embedding(self.course.n_questions, width)
        self.readout = KCReadout(self.course, width)

    def forward(self, batch: Batch) -> Tensor:
        values = self.interaction(batch)
        scores = self.query(batch.question) @ values.mT / self.config.width**0.5
        excluded = torch.ones_like(scores[0], dtype=torch.bool).triu()
        return self.readout(scores.masked_fill(excluded, -1e9).softmax(-1) @ values, batch)
