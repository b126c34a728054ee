"""A column of Table III of the TGMN paper."""

from learnbench.tgmn.variants._variant import Variant, make_profiles


class WithForgetting(Variant):
    """The graph memory, the sequence context and memory decay."""

    profiles = make_profiles(status_encoding=False)
