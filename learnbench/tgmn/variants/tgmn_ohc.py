"""A curve of Figure 5 of the TGMN paper."""

from learnbench.tgmn.variants._variant import KeyVariant, make_profiles


class OneHot(KeyVariant):
    """Keys from one-hot codes, without pre-training."""

    profiles = make_profiles(text_keys=False, pretrain=False)
