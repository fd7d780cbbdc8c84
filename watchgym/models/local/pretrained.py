"""The one way to read a model's files through transformers. It fetches no code and runs none of theirs."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import transformers

# transformers' own switch. It takes silence for yes, and we take it for no.
_KERNELS = "USE_HUB_KERNELS"


def load_part(kind: Any, source: str, **options: Any) -> Any:
    """A config, tokenizer or processor. `kind` is its class in transformers."""
    # Said outright, or transformers would stop to ask at the terminal.
    return kind.from_pretrained(source, trust_remote_code=False, **options)


def load_network(kind: Any, source: str, **options: Any) -> Any:
    with quietly(), without_hub_kernels() as refusals:
        return load_part(kind, source, **refusals, **options)


def base_of(source: str) -> str:
    """The model that a LoRA adapter's folder was trained on, or else `source` itself."""
    adapter = Path(source, "adapter_config.json")
    return json.loads(adapter.read_bytes())["base_model_name_or_path"] if adapter.is_file() else source


@contextlib.contextmanager
def without_hub_kernels() -> Iterator[dict[str, Any]]:
    """Unless the user has turned them on. Gives the options that `from_pretrained` needs for that."""
    setting = os.environ.get(_KERNELS)
    if setting and setting.upper() in transformers.utils.import_utils.ENV_VARS_TRUE_VALUES:
        yield {}
        return
    os.environ.setdefault(_KERNELS, "0")  # quantized and recurrent layers heed nothing else
    try:
        # A checkpoint's config may name a repository as its attention.
        yield {"use_kernels": False, "attn_implementation": None}
    finally:
        if setting is None:
            os.environ.pop(_KERNELS, None)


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
