"""Tiny random models, and an oracle that patches transformers' own modules through hooks."""

import contextlib
import functools

import pytest
import tokenizers
import torch
import transformers

SIZES = {"vocab_size": 300, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = SIZES | {"intermediate_size": 24, "num_key_value_heads": 2, "head_dim": 6}
CONFIGS = {
    "gpt2": ("gpt2", SIZES | {"scale_attn_by_inverse_layer_idx": True}),
    "llama": ("llama", GROUPED | {"attention_bias": True}),
    "llama-ungrouped": ("llama", GROUPED | {"num_key_value_heads": 4}),
    "mistral": ("mistral", GROUPED | {"num_key_value_heads": 1, "sliding_window": 3}),
    "qwen2": ("qwen2", GROUPED | {"use_sliding_window": True, "sliding_window": 3, "max_window_layers": 1}),
    "qwen3": ("qwen3", GROUPED),
}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


@pytest.fixture(scope="session")
def tiny():
    @functools.cache
    def tiny(name):
        architecture, sizes = CONFIGS[name]
        config = transformers.AutoConfig.for_model(architecture, **sizes, bos_token_id=0, eos_token_id=0)
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        for key, weights in model.named_parameters():  # biases and norms too, and far from linear
            torch.nn.init.normal_(weights, float(weights.ndim == 1 and key.endswith("weight")), 0.3)
        return model.eval()

    return tiny


@pytest.fixture(scope="session")
def tokenizer():
    """A token for each byte, and for a few words."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    merges = [("Ġ", letter) for letter in "ABCDEFGH"]
    vocabulary = {token: index for index, token in enumerate(["<|end|>", *alphabet, *map("".join, merges)])}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|end|>", chat_template=TEMPLATE
    )


@pytest.fixture(scope="session")
def folder(tiny, tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    tiny("llama").save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


@pytest.fixture
def oracle():
    return Oracle


class Oracle:
    """It shares no code with the product: one prompt at a time, through the model's own forward pass."""

    def __init__(self, model):
        self.model, self.gpt2 = model, model.config.model_type == "gpt2"
        self.heads = model.config.num_attention_heads
        self.layers = model.transformer.h if self.gpt2 else model.model.layers
        self.edges, earlier = [], ["input"]
        for layer in range(len(self.layers)):
            heads = [f"a{layer}.h{head}" for head in range(self.heads)]
            self.edges += [
                (source, f"{head}<{kind}>") for head in heads for kind in "qkv" for source in earlier
            ]
            earlier = earlier + heads
            self.edges += [(source, f"m{layer}") for source in earlier]
            earlier = [*earlier, f"m{layer}"]
        self.edges += [(source, "logits") for source in earlier]

    def run(self, tokens, additions=None, embedded=None, shifts=None):
        """The last logits and each node's output. An addition maps the outputs so far to a change."""
        self.additions, self.shifts, self.outputs = additions or {}, shifts or {}, {}

        def start(_, args):
            self.outputs["input"] = args[0] if embedded is None else embedded
            return self.outputs["input"], *args[1:]

        with contextlib.ExitStack() as hooks:
            hooks.enter_context(self.layers[0].register_forward_pre_hook(start))
            for index, layer in enumerate(self.layers):
                for handle in self._hook(index, layer):
                    hooks.enter_context(handle)
            last = self.model.transformer.ln_f if self.gpt2 else self.model.model.norm
            hooks.enter_context(last.register_forward_pre_hook(lambda _, args: self._read("logits", args[0])))
            return self.model(torch.tensor([tokens]), use_cache=False).logits[0, -1], self.outputs

    def _read(self, reader, residual):
        return residual + self.additions[reader](self.outputs) if reader in self.additions else residual

    def _hook(self, index, layer):
        first, attention, second = (
            (layer.ln_1, layer.attn, layer.ln_2)
            if self.gpt2
            else (layer.input_layernorm, layer.self_attn, layer.post_attention_layernorm)
        )
        out, seen = attention.c_proj if self.gpt2 else attention.o_proj, {}

        def attend(module, args, kwargs, result):
            # The whole layer is run again for each patched head, and only that head's result is kept.
            unpatched, mixed = seen["mixed"], []
            for head in range(self.heads):
                readers, seen["mixed"] = [f"a{index}.h{head}<{kind}>" for kind in "qkv"], unpatched
                if self.additions.keys() & readers:
                    with self._feeding(module, [first.forward(self._read(r, seen["in"])) for r in readers]):
                        module.forward(*args, **kwargs)
                mixed.append(seen["mixed"].chunk(self.heads, -1)[head])
                weights = out.weight if self.gpt2 else out.weight.T
                self.outputs[f"a{index}.h{head}"] = mixed[-1] @ weights.chunk(self.heads)[head]
            return out.forward(torch.cat(mixed, -1)) + self.shifts.get(f"a{index}", 0), *result[1:]

        def feed_forward(_, args, result):
            self.outputs[f"m{index}"] = result
            return result + self.shifts.get(f"m{index}", 0)

        yield first.register_forward_pre_hook(lambda _, args: seen.update({"in": args[0]}))
        yield out.register_forward_pre_hook(lambda _, args: seen.update(mixed=args[0]))
        yield attention.register_forward_hook(attend, with_kwargs=True)
        yield second.register_forward_pre_hook(lambda _, args: self._read(f"m{index}", args[0]))
        yield layer.mlp.register_forward_hook(feed_forward)

    @contextlib.contextmanager
    def _feeding(self, attention, inputs):
        def thirds(module, *_):
            return torch.cat([module.forward(x).chunk(3, -1)[i] for i, x in enumerate(inputs)], -1)

        with contextlib.ExitStack() as hooks:
            if self.gpt2:
                hooks.enter_context(attention.c_attn.register_forward_hook(thirds))
            for kind, x in zip("" if self.gpt2 else "qkv", inputs, strict=False):
                projection = getattr(attention, f"{kind}_proj")
                hooks.enter_context(projection.register_forward_pre_hook(lambda *_, x=x: x))
            yield

    @torch.no_grad()
    def changes(self, pair, replacements=None):
        clean, replacements = self.run(pair.clean)[1], replacements or self.run(pair.corrupted)[1]
        return {node: replacements[node] - clean[node] for node in clean}

    @torch.no_grad()
    def exact(self, pair, metric, edges, replacements=None):
        changes, unpatched = self.changes(pair, replacements), metric(self.run(pair.clean)[0], pair)
        patched = (self.run(pair.clean, {v: lambda _, u=u: changes[u]})[0] for u, v in edges)
        return [float(metric(logits, pair) - unpatched) for logits in patched]

    def attribution(self, pair, metric, runs, replacements=None):
        """The mean over `runs`, each the arguments of `run`, of change times gradient."""
        changes, total = self.changes(pair, replacements), torch.zeros(len(self.edges))
        for arguments in runs:
            zeros = {v: torch.zeros_like(changes["input"], requires_grad=True) for _, v in self.edges}
            logits, _ = self.run(pair.clean, {v: lambda _, z=z: z for v, z in zeros.items()}, **arguments)
            gradients = dict(
                zip(zeros, torch.autograd.grad(metric(logits, pair), [*zeros.values()]), strict=True)
            )
            total += torch.stack([(changes[u] * gradients[v]).sum() for u, v in self.edges])
        return (total / len(runs)).tolist()

    @torch.no_grad()
    def circuit(self, pair, kept):
        corrupted = self.run(pair.corrupted)[1]

        def patch(reader, live):
            return sum(
                corrupted[u] - live[u] for u, v in self.edges if v == reader and f"{u}->{v}" not in kept
            )

        return self.run(pair.clean, {v: functools.partial(patch, v) for _, v in self.edges})[0]
