from dataclasses import dataclass

from learnbench.benchmark.pretrained.loading import make_encoder_field
from learnbench.keyphrase.sifrank import SQUEEZEBERT, SIFRank, SIFRankConfig


@dataclass(frozen=True, kw_only=True)
class SIFRankSqueezeBertConfig(SIFRankConfig):
    encoder: str = make_encoder_field(SQUEEZEBERT)


class SIFRankSqueezeBert(SIFRank):
    """SIFRank on SqueezeBERT, as in the EduKG paper."""

    Config = SIFRankSqueezeBertConfig
