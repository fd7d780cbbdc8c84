"""Lay a transformers model out as a network of edges. The weights are shared, not copied."""

import logging
import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from watchgym.components.circuits.graph import Stage
from watchgym.components.circuits.network import Attention, Block, Feedforward, Network, Projection
from watchgym.core.errors import UsageError, import_extra

_LLAMA_FAMILY = ("llama", "mistral", "qwen2", "qwen3")
_PROBE_TOKENS = 4


def load(model: Any, tokenizer: Any = None, *, device: str | None = None) -> Network:
    """Take a name on huggingface.co, a folder, or a causal language model, which is put in eval mode."""
    if isinstance(model, Network):
        return model
    if isinstance(model, str | os.PathLike):
        model, tokenizer = _read(os.fspath(model).removeprefix("hf/"), tokenizer, device)
    config = getattr(model, "config", None)
    name = getattr(config, "name_or_path", "") or type(model).__name__
    _require_supported(name, getattr(config, "model_type", type(model).__name__))
    if model.get_output_embeddings() is None:
        raise UsageError(f"{name} has no language-model head; load it with AutoModelForCausalLM")
    if any(hasattr(module, "base_layer") for module in model.modules()):
        raise UsageError(f"{name} has adapters; merge them first, with `merge_and_unload`")
    if model.dtype.itemsize < 4:
        logging.getLogger(__name__).warning(f"{name} is in {model.dtype}, whose rounding hides small effects")
    model.eval()
    embed, blocks, norm = (_gpt2 if model.config.model_type == "gpt2" else _llama)(model.base_model)
    sizes = (model.config.hidden_size, model.config.vocab_size, model.config.max_position_embeddings)
    unembed = nn.Sequential(norm, model.get_output_embeddings())
    network = Network(name, embed, blocks, unembed, *sizes, model.device, tokenizer, model)
    _require_same_logits(network)
    return network


def _read(source: str, tokenizer: Any, device: str | None) -> tuple[Any, Any]:
    if source.startswith((".", "/", "~")):
        source = str(Path(source).expanduser())
        if not Path(source).is_dir():
            raise UsageError(f"cannot load {source}: there is no such folder")
    transformers = import_extra("transformers", "audit")
    from watchgym.models.local.pretrained import base_of, load_network, load_part

    try:
        base = base_of(source)
        _require_supported(source, load_part(transformers.AutoConfig, base).model_type)
        model = load_network(transformers.AutoModelForCausalLM, base, dtype="float32")
        if base != source:
            model = import_extra("peft", "train").PeftModel.from_pretrained(model, source).merge_and_unload()
            model.config.name_or_path = source
        model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return model, tokenizer or load_part(transformers.AutoTokenizer, source)
    except UsageError:
        raise
    except Exception as error:  # transformers, the hub, safetensors and torch share no base class
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UsageError(f"cannot load {source}: {cause}") from error


def _require_supported(name: str, architecture: str) -> None:
    if architecture not in (supported := ("gpt2", *_LLAMA_FAMILY)):
        raise UsageError(f"{name} has the architecture {architecture}; circuits need {', '.join(supported)}")


def _gpt2(base: Any) -> tuple[Any, list[Block], nn.Module]:
    blocks: list[Block] = []
    for index, layer in enumerate(base.h):
        attention = layer.attn
        weights, biases = attention.c_attn.weight.detach().T, attention.c_attn.bias.detach()
        blocks += [
            Attention(
                _heads(index, base.config),
                layer.ln_1,
                list(map(Projection, weights.chunk(3), biases.chunk(3))),
                attention.c_proj.weight.detach().T,
                attention.c_proj.bias.detach(),
                attention.scaling,
            ),
            Feedforward(Stage([f"m{index}"]), nn.Sequential(layer.ln_2, layer.mlp)),
        ]

    def embed(tokens: Tensor) -> Any:
        return base.wte(tokens) + base.wpe.weight[: tokens.shape[-1]]

    return embed, blocks, base.ln_f


def _llama(base: Any) -> tuple[Any, list[Block], nn.Module]:
    blocks: list[Block] = []
    for index, layer in enumerate(base.layers):
        attention = layer.self_attn
        norms = (getattr(attention, f"{kind}_norm", nn.Identity()) for kind in "qkv")
        linears = (attention.q_proj, attention.k_proj, attention.v_proj)
        # Qwen sets a window layer by layer, and Mistral for the whole model.
        windowed = base.config if base.config.model_type == "mistral" else attention
        blocks += [
            Attention(
                _heads(index, base.config),
                layer.input_layernorm,
                [Projection(p.weight.detach(), p.bias, norm) for p, norm in zip(linears, norms, strict=True)],
                attention.o_proj.weight.detach(),
                0.0 if attention.o_proj.bias is None else attention.o_proj.bias.detach(),
                attention.scaling,
                base.rotary_emb,
                getattr(windowed, "sliding_window", None),
            ),
            Feedforward(Stage([f"m{index}"]), nn.Sequential(layer.post_attention_layernorm, layer.mlp)),
        ]
    return base.embed_tokens, blocks, base.norm


def _heads(layer: int, config: Any) -> Stage:
    return Stage([f"a{layer}.h{head}" for head in range(config.num_attention_heads)], "qkv")


@torch.no_grad()
def _require_same_logits(network: Network) -> None:
    """Attention is computed here, head by head, so a model that does it otherwise must not pass unseen."""
    tokens = (
        torch.arange(min(_PROBE_TOKENS, network.window), device=network.device)[None] % network.vocabulary
    )
    expected = network.model(input_ids=tokens, use_cache=False).logits
    try:
        residual = network.embed(tokens)
        for block in network.blocks:
            residual = residual + block(residual[None], None)[0].sum(0) + block.bias
        tolerance = max(1e-3, 16 * torch.finfo(expected.dtype).eps) * expected.abs().max()
        same = bool((network.unembed(residual) - expected).abs().max() <= tolerance)
    except RuntimeError:  # packed weights, or weights on several devices
        same = False
    if not same:
        raise UsageError(
            f"{network.name} gives other logits when run edge by edge;"
            " it must be on one device, with finite weights and no quantisation or hooks"
        )
