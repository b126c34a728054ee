from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch
from learnbench.benchmark.kt.kit.layers import Interaction, KCReadout, previous
from learnbench.benchmark.kt.neural import NeuralModel


class CenteredConvolution(NeuralModel):
    """`padding="same"` centers a kernel of size 3, which cancels the shift by `previous`.

    The state at step t - 1 therefore contains the answer at step t.
    """

    profiles = {"cpu": {"width": 8, "max_epochs": 2}}

    def build(self) -> None:
        width = self.config.width
        self.interaction = Interaction(self.course, width)
        self.convolution = nn.Conv1d(width, width, kernel_size=3, padding="same")
        self.readout = KCReadout(self.course, width)

    def forward(self, batch: Batch) -> Tensor:
        states = self.convolution(self.interaction(batch).mT).mT.tanh()
        return self.readout(previous(states), batch)
