"""Sample texts, and small transformers with random weights saved in Hugging Face's format."""

import re
import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

HASHING_TEXT = (
    "A hash table keeps its keys in an array of buckets. A good hash function spreads the keys "
    "evenly. When two keys share a bucket, open addressing probes for the next free slot, while "
    "separate chaining keeps a linked list. Hash tables slow down as the load factor rises."
)
BIOLOGY_TEXT = (
    "Green plants make glucose from carbon dioxide and water. Chlorophyll absorbs light energy, "
    "and the Calvin cycle fixes carbon in the chloroplast."
)


def build_tokenizer(template):
    """Build a WordPiece tokenizer whose vocabulary has every second word of the sample texts."""
    characters = string.ascii_lowercase + string.digits
    tokens = [
        *("[PAD]", "[UNK]", "[CLS]", "[SEP]"),
        *characters,
        *string.punctuation,
        *(f"##{character}" for character in characters),
        *re.findall("[a-z]+", f"the {HASHING_TEXT} {BIOLOGY_TEXT}".lower())[::2],
    ]
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]", model_max_length=128
    )


def save_encoder(architecture, directory):
    """Save a "bert", "squeezebert" or "t5" model with its tokenizer, and return the path."""
    torch.manual_seed(0)
    tokenizer = build_tokenizer("$A [SEP]" if architecture == "t5" else "[CLS] $A [SEP]")
    bert_options = {
        "vocab_size": len(tokenizer),
        "hidden_size": 16,
        "max_position_embeddings": 128,
        "num_hidden_layers": 6,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "initializer_range": 0.3,
    }
    if architecture == "t5":
        config = transformers.T5Config(
            vocab_size=len(tokenizer), d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2
        )
        config.decoder_start_token_id = 0
        network = transformers.T5ForConditionalGeneration(config)
    elif architecture == "squeezebert":
        config = transformers.SqueezeBertConfig(embedding_size=16, **bert_options)
        network = transformers.SqueezeBertModel(config)
    else:
        network = transformers.BertModel(transformers.BertConfig(**bert_options))
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)
