from learnbench.keyphrase._pke import PKE_DEFAULTS_CAVEAT, PkeDefaultsConfig
from learnbench.keyphrase.tfidf import TfIdf


class TfIdfPke(TfIdf):
    """TF-IDF with pke's defaults, but with the corpus's document frequencies."""

    Config = PkeDefaultsConfig
    caveat = PKE_DEFAULTS_CAVEAT
