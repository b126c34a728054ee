import torch
from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.layers import Interaction, KCReadout, previous
from learnbench.benchmark.kt.neural import NeuralModel


class ChunkIndexOffByOne(NeuralModel):
    """The last completed chunk is indexed by `(step + 1) // 32` instead of `step // 32`.

    Only steps 31, 63, ... read the summary of their own chunk, which contains their answer.
    """

    profiles = {"cpu": {"width": 8, "max_epochs": 2}}

    def build(self) -> None:
        width = self.config.width
        self.interaction = Interaction(self.course, width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.readout = KCReadout(self.course, width)

    def forward(self, batch: Batch) -> Tensor:
        states, _ = self.gru(self.interaction(batch))
        summaries = torch.cat([torch.zeros_like(states[:, :1]), states[:, 31::32]], dim=1)
        chunk_index = (torch.arange(states.shape[1], device=states.device) + 1) // 32
        return self.readout(previous(states) + summaries[:, chunk_index], batch)
