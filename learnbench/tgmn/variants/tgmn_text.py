"""A curve of Figure 5 of the TGMN paper."""

from learnbench.tgmn.variants._variant import KeyVariant, make_profiles


class Text(KeyVariant):
    """Keys from text, without pre-training."""

    profiles = make_profiles(text_keys=True, pretrain=False)
