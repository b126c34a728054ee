"""Dynamic Key-Value Memory Networks."""

from torch import Tensor, nn

from learnbench.benchmark.kt.batching import Batch, take
from learnbench.benchmark.kt.kit import cpu_ops
from learnbench.benchmark.kt.kit.memory import KeyValueMemory, MemoryConfig
from learnbench.benchmark.kt.neural import NeuralModel


class DKVMN(NeuralModel[MemoryConfig]):
    """Zhang, Shi, King and Yeung, WWW 2017, with pyKT's sizes and optimizer.

    Departure: the authors' code passes the KC embedding through one more layer before the
    summary; the paper and pyKT do not.
    """

    Config = MemoryConfig
    supports_fixed_shapes = True
    profiles = {"cpu": {"slots": 20, "batch_attempts": 2048, "learning_rate": 3e-3}}
    knows_only_kcs = True

    def build(self) -> None:
        config = self.config
        self.memory = KeyValueMemory(self.course, config.slots, config.width, config.width)
        self.head = nn.Sequential(cpu_ops.Dropout(config.dropout), cpu_ops.Linear(config.width, 1))

    def forward(self, batch: Batch) -> Tensor:
        weights = take(self.memory.compute_slot_weights(batch), batch.kc_set.T)
        summaries = self.memory.compute_summaries(batch, weights)
        return self.head(summaries)[..., 0].T
