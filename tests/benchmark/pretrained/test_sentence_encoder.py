import shutil
from unittest.mock import patch

import pytest
import transformers

from learnbench.benchmark.errors import Skip
from learnbench.benchmark.pretrained.sentence_encoder import SentenceEncoder


def test_network_is_loaded_once(tiny_encoder):
    source, load_network = tiny_encoder("bert"), transformers.BertModel.from_pretrained
    with patch.object(transformers.BertModel, "from_pretrained", wraps=load_network) as spy:
        SentenceEncoder(source, {}, "cpu")
    assert spy.call_count == 1


def test_checkpoint_with_missing_weights_is_skipped(tiny_encoder, tmp_path):
    directory = shutil.copytree(tiny_encoder("bert"), tmp_path / "deeper")
    config = transformers.AutoConfig.from_pretrained(directory)
    config.num_hidden_layers += 1
    config.save_pretrained(directory)
    with pytest.raises(Skip, match=r"no weights for encoder\.layer"):
        SentenceEncoder(str(directory), {}, "cpu")
