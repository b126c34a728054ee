from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from learnbench.benchmark.keyphrase.contract import Extractor, Ranking, best
from learnbench.benchmark.keyphrase.documents import Document
from learnbench.benchmark.pretrained.loading import load_transformer, make_encoder_field
from learnbench.benchmark.pretrained.onednn import prepare_for_inference
from learnbench.keyphrase._candidates import find_first_spans

_T5_BASE = "google-t5/t5-base@a9723ea7f1b39c1eae772870f3b547bf6ef7e6c1"
_MAX_LENGTH = 512  # applied both to words and to subword tokens
_PROMPT = "This book mainly talks about"


@dataclass(frozen=True, kw_only=True)
class PromptRankConfig:
    encoder: str = make_encoder_field(_T5_BASE)  # any T5 model


class PromptRank(Extractor[PromptRankConfig]):
    """PromptRank (Kong et al., 2023): T5's probability of a phrase, given the text and a prompt.

    For a phrase of l tokens at word index s, in a text of n words, the score is
    log p / l^0.6 * (s / n + 1.2e8 / n^3). As in the paper, the text is truncated to 512 words.
    """

    Config = PromptRankConfig

    def load(self) -> None:
        self.tokenizer, network = load_transformer(
            self.config.encoder, self.versions, "T5ForConditionalGeneration"
        )
        self.network = prepare_for_inference(network, self.context.device)
        self._self_attention = self.network.decoder.block[0].layer[0].SelfAttention
        self._compute_position_bias = self._self_attention.compute_bias

    def extract(self, document: Document, top: int) -> Ranking:
        word_count = min(len(document.words), _MAX_LENGTH)
        spans = find_first_spans(document)
        starts = {phrase: start for phrase, (start, end) in spans.items() if end <= word_count}
        if not starts:
            return []
        text = f'Book:"{" ".join(document.text.split(maxsplit=_MAX_LENGTH)[:_MAX_LENGTH])}"'
        input_ids = self.tokenizer(text, truncation=True, max_length=_MAX_LENGTH)["input_ids"]
        if word_count < len(document.words) or len(input_ids) == _MAX_LENGTH:
            self.notes.add(f"only the first {_MAX_LENGTH} words or pieces of a text are read")
        phrase_tokens = [
            token_ids or [self.tokenizer.unk_token_id]
            for token_ids in self.tokenizer(list(starts), add_special_tokens=False)["input_ids"]
        ]
        log_probabilities = self.compute_log_probabilities(input_ids, phrase_tokens)
        scores = {}
        for (phrase, start), token_ids, log_probability in zip(
            starts.items(), phrase_tokens, log_probabilities, strict=True
        ):
            position_penalty = start / word_count + 1.2e8 / word_count**3
            scores[phrase] = log_probability / len(token_ids) ** 0.6 * position_penalty
        return best(scores, top)

    @torch.no_grad()
    def compute_log_probabilities(
        self, input_ids: list[int], phrase_tokens: Sequence[list[int]]
    ) -> list[float]:
        """Return the log-probability of each phrase after the prompt, given the text `input_ids`.

        The prompt and all phrases form one decoder sequence, so one forward pass suffices. The
        position bias places each phrase directly after the prompt, and masks the other phrases.
        """
        prompt_ids = self.tokenizer(_PROMPT, add_special_tokens=False)["input_ids"]
        prompt_ids = [self.network.config.decoder_start_token_id, *prompt_ids]
        # Per step: token id, phrase index (-1 for the prompt), position, and the preceding step.
        steps = [(token_id, -1, position, 0) for position, token_id in enumerate(prompt_ids)]
        for phrase_index, token_ids in enumerate(phrase_tokens):
            for offset, token_id in enumerate(token_ids):
                previous_step = len(steps) - 1 if offset else len(prompt_ids) - 1
                steps.append((token_id, phrase_index, len(prompt_ids) + offset, previous_step))
        step_table = torch.tensor(steps, device=self.context.device)
        decoder_ids, phrase_indices, positions, previous_steps = step_table.T
        is_masked = (phrase_indices[:, None] != phrase_indices) & (phrase_indices >= 0)
        position_count = int(positions.max()) + 1
        bias: Tensor = self._compute_position_bias(position_count, position_count)
        bias = bias[:, :, positions[:, None], positions]
        self._self_attention.compute_bias = lambda *_, **__: bias.masked_fill(is_masked, -1e9)
        logits = self.network(
            input_ids=decoder_ids.new_tensor([input_ids]),
            decoder_input_ids=decoder_ids[None],
            use_cache=False,
        ).logits[0]
        step_scores = logits[previous_steps, decoder_ids] - logits.logsumexp(dim=-1)[previous_steps]
        token_scores = step_scores[len(prompt_ids) :].cpu().split([*map(len, phrase_tokens)])
        return [float(scores.sum()) for scores in token_scores]
