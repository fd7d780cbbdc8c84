"""Load a checkpoint once, however many agents and judges use it."""

import contextlib
import functools
import json
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llguidance
import llguidance.hf
import torch
import transformers

from watchgym.core.errors import UsageError
from watchgym.core.hashing import digest_of
from watchgym.models.local import pointer
from watchgym.models.local.engine import Engine
from watchgym.models.local.vision import Thumbnails
from watchgym.models.local.vocabulary import Vocabulary
from watchgym.models.options import LocalOptions

_loaded: weakref.WeakValueDictionary[tuple[str, ...], "Checkpoint"] = weakref.WeakValueDictionary()


class Checkpoint:
    def __init__(self, tokenizer: Any, network: Any, version: str, processor: Any = None) -> None:
        self.tokenizer = tokenizer
        self.processor = processor  # a vision-language model's
        self.network = network
        self.version = version
        config = network.config.get_text_config()
        self.window: int | None = getattr(config, "max_position_embeddings", None)
        ends = network.generation_config.eos_token_id
        end_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        size = max(config.vocab_size, len(tokenizer))
        guide: llguidance.LLTokenizer = llguidance.hf.from_tokenizer(tokenizer, size, min(end_tokens))
        self.vocabulary = Vocabulary(tokenizer.backend_tokenizer, guide, frozenset(end_tokens))
        self._engines: dict[int, Engine] = {}

    @property
    def engine(self) -> Engine:
        """This process's engine. A forked child inherits the weights, but not the thread that runs them."""
        pid = os.getpid()
        return self._engines.get(pid) or self._engines.setdefault(pid, Engine(self.network))


def load_checkpoint(model_id: str, options: LocalOptions) -> Checkpoint:
    folder = Path(model_id).expanduser()
    if folder.is_dir():
        source = str(folder.resolve())
        # Training rewrites a folder in place, and the new weights are another model.
        files = sorted(path for path in folder.iterdir() if path.is_file())
        version = digest_of(*((path.name, path.stat().st_mtime_ns) for path in files))
    elif model_id.startswith((".", "/", "~")):
        raise UsageError(f"hf/{model_id}: there is no such folder")
    else:
        source, version = model_id, options.revision or "main"
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    # Most CPUs only emulate 16-bit arithmetic, at several times the cost.
    dtype = options.dtype or ("float32" if device == "cpu" else "auto")
    key = (source, version, device, dtype)
    with _loading(os.getpid()):
        if (checkpoint := _loaded.get(key)) is None:
            checkpoint = _loaded[key] = read_checkpoint(source, version, device, dtype, options.revision)
    return checkpoint


def read_checkpoint(source: str, version: str, device: str, dtype: str, revision: str | None) -> Checkpoint:
    """A copy that nothing else uses, as training needs."""
    if Path(source, "checkpoints").is_dir() and Path(source, "model").is_dir():
        raise UsageError(f"the model {source} is a training's folder; name {Path(source, 'model')}")
    try:
        with quietly():
            return _load(source, version, device, dtype, revision)
    except Exception as error:  # transformers, the hub, safetensors and torch share no base class
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UsageError(f"cannot load hf/{source}: {cause}") from error


def _load(source: str, version: str, device: str, dtype: str, revision: str | None) -> Checkpoint:
    # Said outright, or transformers would stop to ask at the terminal.
    origin: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    adapter = Path(source, "adapter_config.json")
    base = json.loads(adapter.read_bytes())["base_model_name_or_path"] if adapter.is_file() else source
    pointer.register()
    config = transformers.AutoConfig.from_pretrained(base, **origin)
    processor = None
    loader: Any = transformers.AutoModelForCausalLM
    if isinstance(config, pointer.PointerConfig):
        loader = transformers.AutoModelForImageTextToText
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **origin)
        processor = Thumbnails(tokenizer, config.image_size)
    elif getattr(config, "vision_config", None) is None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **origin)
    else:
        loader = transformers.AutoModelForImageTextToText
        processor = transformers.AutoProcessor.from_pretrained(source, **origin)  # type: ignore[no-untyped-call]
        tokenizer = processor.tokenizer
        tokenizer.chat_template = processor.chat_template or tokenizer.chat_template
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template; use an instruction-tuned model")
    network = loader.from_pretrained(source, dtype=dtype, device_map=device, **origin)
    return Checkpoint(tokenizer, network, version, processor)


@functools.cache
def _loading(pid: int) -> threading.Lock:
    return threading.Lock()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' own progress bars. The hub's, which show a download, stay."""
    previous = transformers.utils.logging.set_tqdm_hook(
        lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
    )
    try:
        yield
    finally:
        transformers.utils.logging.set_tqdm_hook(previous)
