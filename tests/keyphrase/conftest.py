import pytest

from learnbench.benchmark.model import Context
from learnbench.keyphrase._sif import compute_sif_weights
from tests.keyphrase.helpers import EXTRACTORS, WORD_COUNTS


@pytest.fixture
def get_tiny_settings(tiny_encoder, monkeypatch):
    """A function from a model name to the settings that select a tiny encoder, if applicable.

    SIFRank's Wikipedia word counts are replaced with `WORD_COUNTS`.
    """
    monkeypatch.setattr(
        "learnbench.keyphrase.sifrank.load_wikipedia_weights",
        lambda: compute_sif_weights(WORD_COUNTS),
    )

    def get_settings(model_name):
        if not hasattr(EXTRACTORS[model_name].load().create_config("cpu"), "encoder"):
            return {}
        if model_name == "promptrank":
            return {"encoder": tiny_encoder("t5")}
        return {"encoder": tiny_encoder("squeezebert" if "squeezebert" in model_name else "bert")}

    return get_settings


@pytest.fixture
def build_extractor(get_tiny_settings):
    def build_with_settings(model_name, device="cpu", **settings):
        model_class = EXTRACTORS[model_name].load()
        config = model_class.create_config("cpu", get_tiny_settings(model_name) | settings)
        return model_class(config, Context(device=device))

    return build_with_settings
