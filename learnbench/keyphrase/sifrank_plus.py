from dataclasses import dataclass

from learnbench.keyphrase.sifrank import SIFRank, SIFRankConfig


@dataclass(frozen=True, kw_only=True)
class SIFRankPlusConfig(SIFRankConfig):
    layers: str = "0,1"
    general: float = 1.0
    position: bool = True


class SIFRankPlus(SIFRank):
    """SIFRank+ (Sun et al., 2020): SIFRank with a position bias, configured for long texts."""

    Config = SIFRankPlusConfig
