"""Base classes of the TGMN variants."""

from typing import ClassVar

from learnbench.benchmark.job import VARIANT
from learnbench.benchmark.model import PROFILES, Profiles, SettingValue
from learnbench.tgmn.tgmn import TGMN


def make_profiles(**settings: SettingValue) -> Profiles:
    """Return profiles that all apply `settings`."""
    return dict.fromkeys(PROFILES, settings)


class Variant(TGMN):
    caveat = VARIANT
    ranked = False


class KeyVariant(Variant):
    """A variant for Figure 5: records the training AUC, and never stops early."""

    needs = ("text",)
    profiles: ClassVar[Profiles] = {
        "cpu": {"training_curve": True, "patience": 20},
        "paper": {"training_curve": True, "max_epochs": 100, "patience": 100},
    }
