"""A curve of Figure 5 of the TGMN paper."""

from learnbench.tgmn.variants._variant import KeyVariant, make_profiles


class OneHotPretrained(KeyVariant):
    """Keys from one-hot codes, pre-trained."""

    profiles = make_profiles(text_keys=False, pretrain=True)
