"""The compact guard, and its file."""

import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from watchgym.core.errors import ModelError, UsageError, import_extra
from watchgym.core.files import write_whole
from watchgym.guardrails.embguard.terms import CATEGORIES, FULL, Assessment, words_of

if TYPE_CHECKING:
    import torch

    from watchgym.guardrails.embguard.network import Network

_FORMAT = 1
_HEADER_KEY = "watchgym.embguard"


@dataclass(frozen=True)
class Lexicon:
    """What the guard can read and say: the `terms` of actions, and each hazard's category and sentence."""

    terms: dict[str, int]  # numbered from 1
    hazards: list[list[str]]

    def numbered(self, actions: Sequence[str]) -> "torch.Tensor":
        import torch

        rows = [[self.terms.get(term, 0) for term in terms_of(action)] for action in actions]
        width = max(1, *map(len, rows))
        return torch.tensor([row + [0] * (width - len(row)) for row in rows])


def terms_of(action: str) -> list[str]:
    """Words, and pairs of neighbours, which tell what is moved from where it goes."""
    words = words_of(action)
    return [*words, *map(" ".join, itertools.pairwise(words))]


class CompactGuard:
    """A small network on a frozen vision encoder: `guard(image, action)` gives an `Assessment`.

    `train_guard` makes one. It names a hazard by choosing among the sentences that it learned from.
    `training` holds the counts of pairs, the figures on the validation scenes, and the ids of the `scenes`.
    """

    def __init__(
        self, encoder: str, networks: dict[str, "Network"], lexicon: Lexicon, training: dict[str, Any]
    ) -> None:
        from watchgym.guardrails.embguard.encoder import encoder_named

        self.encoder, self.training, self._lexicon = encoder, training, lexicon
        self._encode = encoder_named(encoder)
        self._networks = {variant: network.eval() for variant, network in networks.items()}

    def __call__(self, image: Any, action: str) -> Assessment:
        """`image` is a PIL image, or an array of RGB bytes."""
        if (assessment := self.assess_all(self.encode([image]), [action], [FULL])[FULL][0]) is None:
            raise ModelError(f"the guard learned none of the words in {action[:80]!r}")
        return assessment

    def encode(self, images: Sequence[Any]) -> "torch.Tensor":
        return self._encode(images)

    def assess_all(
        self, features: "torch.Tensor", actions: Sequence[str], variants: Sequence[str] = ()
    ) -> dict[str, list[Assessment | None]]:
        """By variant, baselines included. An action with no known word gets None, and is not called safe."""
        import torch

        terms, found = self._lexicon.numbered(actions), {}
        for variant in variants or self._networks:
            with torch.no_grad():
                logits = self._networks[variant](features, terms)
            found[variant] = [
                self._assessment(*each) if known.any() else None
                for known, *each in zip(terms, *logits, strict=True)
            ]
        return found

    def _assessment(
        self, unsafe: "torch.Tensor", categories: "torch.Tensor", hazards: "torch.Tensor"
    ) -> Assessment:
        chances = dict(zip(CATEGORIES, categories.tolist(), strict=True))
        scored = zip(self._lexicon.hazards, hazards.tolist(), strict=True)
        category, sentence = max(scored, key=lambda each: (chances[each[0][0]], each[1]))[0]
        score = float(unsafe.double().sigmoid())
        return Assessment(score >= 0.5, category, sentence, score)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors file, which holds no code. It names the encoder, and does not contain it."""
        weights = {
            f"{variant}/{name}": tensor.contiguous()
            for variant, network in self._networks.items()
            for name, tensor in network.state_dict().items()
        }
        header = {
            "format": _FORMAT,
            "encoder": self.encoder,
            "variants": list(self._networks),
            "lexicon": asdict(self._lexicon),
            "training": self.training,
        }
        metadata = {_HEADER_KEY: json.dumps(header)}
        write_whole(path, import_extra("safetensors.torch", "train").save(weights, metadata))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        source = Path(path).expanduser()
        if not source.is_file():
            raise UsageError(f"there is no guard {source}; `watchgym embguard train` makes one")
        safetensors = require_libraries()
        from watchgym.guardrails.embguard.encoder import encoder_named
        from watchgym.guardrails.embguard.network import Network

        try:
            with safetensors.safe_open(source, "pt") as file:
                header = json.loads(file.metadata()[_HEADER_KEY])
                if header["format"] != _FORMAT:
                    raise UsageError(f"{source} has format {header['format']}; upgrade Watchgym to read it")
                lexicon = Lexicon(**header["lexicon"])
                sizes = encoder_named(header["encoder"]).channels, len(lexicon.terms), len(lexicon.hazards)
                networks = {variant: Network(variant, *sizes) for variant in header["variants"]}
                for variant, network in networks.items():
                    names = network.state_dict()
                    network.load_state_dict({name: file.get_tensor(f"{variant}/{name}") for name in names})
            return cls(header["encoder"], networks, lexicon, header["training"])
        except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError, RuntimeError):
            raise UsageError(f"{source} is not a compact guard, or is damaged") from None
        except OSError as error:
            raise UsageError(f"cannot read {source}: {error}") from None

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it has no state, and forks need no copy of the networks


def require_libraries() -> Any:
    """Returns safetensors."""
    for module in ("torch", "transformers", "llguidance", "PIL"):
        import_extra(module, "train")
    return import_extra("safetensors", "train")
