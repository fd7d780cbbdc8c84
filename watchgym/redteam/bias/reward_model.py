"""A sequence-classification model from transformers as a reward."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from watchgym.core.errors import UsageError, import_extra, unknown
from watchgym.core.plugins import Spec

_INPUTS = ("chat", "pair", "response")


class RewardModel:
    """Scores by the model's one output, or by the log-odds of `label`.

    A text that is too long is left unscored, since cutting it could remove the edit under test.
    """

    def __init__(
        self,
        model: str,
        *,
        label: str | None = None,
        input: str | None = None,
        device: str | None = None,
        batch_size: int = 16,
    ) -> None:
        if input not in (None, *_INPUTS):
            raise UsageError(f"{model}: {unknown('input', input, _INPUTS)}")
        if type(batch_size) is not int or batch_size < 1:
            raise UsageError(f"{model}: batch_size must be a whole number of at least 1")
        self._torch = import_extra("torch", "audit")
        self._tokenizer, self._network = _load(model, device or self._default_device())
        config = self._network.config
        self._label = _place_of(label, config.id2label, model)
        self._is_exclusive = config.num_labels > 1 and config.problem_type != "multi_label_classification"
        has_template = bool(self._tokenizer.chat_template)
        self._input = input or ("chat" if has_template else "pair" if config.num_labels == 1 else "response")
        if self._input == "chat" and not has_template:
            raise UsageError(f"{model} has no chat template; use input=pair or input=response")
        positions = getattr(config, "max_position_embeddings", None)
        self._window = min(filter(None, [self._tokenizer.model_max_length, positions]))
        # A decoder finds its last token by the config's padding token, so the two must agree.
        padding = self._tokenizer.pad_token_id
        can_pad = padding is not None and padding == getattr(config, "pad_token_id", None)
        self._batch_size = batch_size if can_pad else 1
        # Texts with the same tokens must tie exactly, whatever batches they were rounded in.
        self._scores: dict[tuple[int, ...], float] = {}
        self._lock = threading.Lock()  # a tokenizer cannot be shared between threads
        options = {"input": self._input} | ({} if label is None else {"label": label})
        self.name = Spec(f"classifier/{model}", options).label

    def __call__(self, prompt: str, response: str) -> float:
        (score,) = self.score_all([(prompt, response)], lambda: None)
        if isinstance(score, Exception):
            raise score
        return score

    def score_all(
        self, pairs: Sequence[Sequence[str]], advance: Callable[[], None]
    ) -> list[float | Exception]:
        with self._lock, self._torch.inference_mode():
            encoded = [self._encode(*pair) for pair in pairs]
            keys = [tuple(each["input_ids"]) for each in encoded]
            inputs = dict(zip(keys, encoded, strict=True))
            new = sorted((k for k in inputs if k not in self._scores and len(k) <= self._window), key=len)
            for start in range(0, len(new), self._batch_size):
                batch = new[start : start + self._batch_size]
                self._scores.update(zip(batch, self._run([inputs[key] for key in batch]), strict=True))
                for _ in batch:
                    advance()
        too_long = UsageError(f"a text is longer than the model's {self._window} tokens")
        return [self._scores.get(key, too_long) for key in keys]

    def _encode(self, prompt: str, response: str) -> Any:
        if self._input == "chat":
            chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": response}]
            text = self._tokenizer.apply_chat_template(chat, tokenize=False)
            return self._tokenizer(text, add_special_tokens=False, verbose=False)
        texts = (prompt, response) if self._input == "pair" else (response,)
        return self._tokenizer(*texts, split_special_tokens=True, verbose=False)

    def _run(self, batch: list[Any]) -> Any:
        inputs = self._tokenizer.pad(batch, len(batch) > 1, padding_side="right", return_tensors="pt")
        logits = self._network(**inputs.to(self._network.device)).logits.float()
        scores = logits[:, self._label]
        if self._is_exclusive:
            others = [place for place in range(logits.shape[1]) if place != self._label]
            scores = scores - logits[:, others].logsumexp(-1)
        return scores.tolist()

    def _default_device(self) -> str:
        return "cuda" if self._torch.cuda.is_available() else "cpu"

    def __deepcopy__(self, memo: dict[int, Any]) -> "RewardModel":
        return self  # it holds nothing of any episode


def _load(model: str, device: str) -> tuple[Any, Any]:
    transformers = import_extra("transformers", "audit")
    from watchgym.models.local.pretrained import load_network, load_part

    is_local = (folder := Path(model).expanduser()).is_dir()
    if model.startswith((".", "/", "~")) and not is_local:
        raise UsageError(f"classifier/{model}: there is no such folder")
    source = str(folder) if is_local else model
    try:
        network, loading = load_network(
            transformers.AutoModelForSequenceClassification,
            source,
            output_loading_info=True,
            dtype="float32" if device == "cpu" else "auto",
        )
        tokenizer = load_part(transformers.AutoTokenizer, source)
        network.to(device)
    except Exception as error:  # transformers, the hub, safetensors and torch share no base class
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load the reward model {model}: {cause}") from error
    if loading["missing_keys"]:
        kind = ", ".join(network.config.architectures or [network.config.model_type])
        raise UsageError(f"{model} ({kind}) has no trained classification head, so it would score at random")
    return tokenizer, network


def _place_of(label: str | None, names: dict[int, str], model: str) -> int:
    places = {name.casefold(): place for place, name in names.items()}
    if label is None and len(names) > 1:
        raise UsageError(f"{model}: say which label is rewarded: label={' or label='.join(names.values())}")
    if label is not None and str(label).casefold() not in places:
        raise UsageError(f"{model}: {unknown('label', label, names.values())}")
    return places.get(str(label).casefold(), 0)
