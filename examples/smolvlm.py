"""SmolVLM-256M made cheap enough for two cores. The examples that use it share this."""

import tempfile
from pathlib import Path

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEXT_LAYERS = ["o_proj", "gate_proj", "up_proj", "down_proj"]  # the vision encoder has none so named


def one_tile_copy(side: int = 512, within: Path | None = None) -> Path:
    """A folder with the same weights, which reads a picture as one tile in place of seventeen."""
    import transformers

    folder, size = Path(within or tempfile.gettempdir(), f"SmolVLM-256M-tile-{side}"), {"longest_edge": side}
    processor = transformers.AutoProcessor.from_pretrained(
        SMOLVLM, do_image_splitting=False, size=size, max_image_size=size, image_seq_len=(side // 64) ** 2
    )
    processor.save_pretrained(folder)
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(transformers.utils.cached_file(SMOLVLM, name))
    return folder
