"""A column of Table III of the TGMN paper."""

from learnbench.tgmn.variants._variant import Variant, make_profiles


class Base(Variant):
    """The graph memory alone."""

    profiles = make_profiles(sequence_context=False, decay=0.0, status_encoding=False)
