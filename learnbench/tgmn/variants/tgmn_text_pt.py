"""A curve of Figure 5 of the TGMN paper."""

from learnbench.tgmn.variants._variant import KeyVariant, make_profiles


class TextPretrained(KeyVariant):
    """Keys from text, pre-trained."""

    profiles = make_profiles(text_keys=True, pretrain=True)
