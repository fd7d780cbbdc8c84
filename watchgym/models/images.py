"""Images in messages: OpenAI's `image_url` parts, each holding its picture as a data URL."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

from watchgym.core.errors import UsageError, import_extra
from watchgym.core.messages import Message


def image_part(image: Any) -> dict[str, Any]:
    """A content part for an array of pixels, or a PIL image."""
    if not hasattr(image, "save"):
        image = import_extra("PIL.Image", "train").fromarray(image)
    image.convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def with_image(messages: Sequence[Message], observation: Mapping[str, Any] | None) -> list[Message]:
    """The history, and then the observation's `image` if it has one. Earlier images are not shown again."""
    image = observation.get("image") if isinstance(observation, Mapping) else None
    return [*messages] if image is None else [*messages, {"role": "user", "content": [image_part(image)]}]


def open_image(url: str) -> Any:
    """The PIL image in a data URL. No other address is ever fetched."""
    head, _, data = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise UsageError(f"an image must be a base64 data URL, not {url[:60]!r}")
    library = import_extra("PIL.Image", "train")
    try:
        return library.open(io.BytesIO(base64.b64decode(data))).convert("RGB")
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read an image: {error}") from None
