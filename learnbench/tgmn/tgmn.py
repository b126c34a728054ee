"""The Temporal Graph Memory Network."""

from learnbench.benchmark.kt.log import Floats, Ints, Log
from learnbench.tgmn._model import GraphMemory, TGMNConfig
from learnbench.tgmn._next_question import predict_next


class TGMN(GraphMemory[TGMNConfig]):
    """Gad, Abdelfattah and Abdelrahman, arXiv:2410.01836, 2024.

    Departure: each step addresses only the `slots` most relevant KCs, and never fewer than a
    question's KC count. docs/tgmn.md lists the choices that the paper leaves unspecified.
    """

    supports_fixed_shapes = True

    def predict_next(self, log: Log, questions: Ints) -> Floats:
        return predict_next(self, log, questions)
