"""A column of Table III of the TGMN paper."""

from learnbench.tgmn.variants._variant import Variant, make_profiles


class WithContext(Variant):
    """The graph memory and the sequence context."""

    profiles = make_profiles(decay=0.0, status_encoding=False)
