import pytest

TEMPLATE = (
    "{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


@pytest.fixture(scope="session")
def byte_tokenizer():
    """Makes a tokenizer with a token for each byte."""
    import tokenizers
    import transformers

    def make(**options):
        alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
        backend = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
        backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = tokenizers.decoders.ByteLevel()
        backend.add_special_tokens(["<|end|>", "<|turn|>"])
        return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>", **options)

    return make


@pytest.fixture(scope="session")
def chat_model(tmp_path_factory, byte_tokenizer):
    """The folder of a tiny Llama with random weights and a chat template."""
    import torch
    import transformers

    torch.manual_seed(0)
    tokenizer = byte_tokenizer(chat_template=TEMPLATE)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        eos_token_id=tokenizer.eos_token_id,
    )
    folder = tmp_path_factory.mktemp("chat-model")
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def audit(monkeypatch, capsys):
    """Runs `watchgym audit sae ...` in this process, which spares importing torch each time."""
    from watchgym.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["watchgym", "audit", "sae", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
