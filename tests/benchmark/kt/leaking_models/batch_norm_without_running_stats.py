from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.layers import Interaction, KCReadout, previous
from learnbench.benchmark.kt.neural import NeuralModel


class BatchNormWithoutRunningStats(NeuralModel):
    """`track_running_stats=False` makes batch normalization use batch statistics in eval mode.

    The mean and variance include current and later answers, and those of other students.
    """

    profiles = {"cpu": {"width": 8, "max_epochs": 2}}

    def build(self) -> None:
        width = self.config.width
        self.interaction = Interaction(self.course, width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.norm = nn.BatchNorm1d(width, track_running_stats=False)
        self.readout = KCReadout(self.course, width)

    def forward(self, batch: Batch) -> Tensor:
        states, _ = self.gru(self.interaction(batch))
        return self.readout(self.norm(previous(states).mT).mT, batch)
