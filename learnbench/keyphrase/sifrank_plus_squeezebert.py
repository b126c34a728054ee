from dataclasses import dataclass

from learnbench.benchmark.pretrained.loading import make_encoder_field
from learnbench.keyphrase.sifrank import SQUEEZEBERT
from learnbench.keyphrase.sifrank_plus import SIFRankPlus, SIFRankPlusConfig


@dataclass(frozen=True, kw_only=True)
class SIFRankPlusSqueezeBertConfig(SIFRankPlusConfig):
    encoder: str = make_encoder_field(SQUEEZEBERT)


class SIFRankPlusSqueezeBert(SIFRankPlus):
    """SIFRank+ on SqueezeBERT, as in the EduKG paper."""

    Config = SIFRankPlusSqueezeBertConfig
