"""The compact guard, and its file."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from watchgym.components.weight_files import WeightFile
from watchgym.core.errors import ModelError, import_extra
from watchgym.guardrails.embguard.terms import CATEGORIES, FULL, Assessment, words_of

if TYPE_CHECKING:
    import torch

    from watchgym.guardrails.embguard.network import GuardNetwork

FILE = WeightFile("watchgym.embguard", "compact guard", "watchgym embguard train", "train")


@dataclass(frozen=True)
class Lexicon:
    """What the guard can read and say: the `terms` of actions, and each hazard's category and sentence."""

    terms: dict[str, int]  # numbered from 1
    hazards: list[list[str]]
    is_closed: bool = False  # training had next to no unknown word, so the guard cannot judge one

    def can_read(self, action: str) -> bool:
        known = [word in self.terms for word in words_of(action)]
        return any(known) and (all(known) or not self.is_closed)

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

    Args:
        encoder: The frozen encoder's name or folder.
        networks: The trained network and any baselines, by variant.
        lexicon: The terms of actions, and the sentences about hazards, that it learned from.
    """

    def __init__(
        self, encoder: str, networks: dict[str, "GuardNetwork"], lexicon: Lexicon, training: dict[str, Any]
    ) -> None:
        from watchgym.guardrails.embguard.network import encoder_named

        self.encoder, self.training, self._lexicon = encoder, training, lexicon
        self.encode = encoder_named(encoder)
        self._networks = {variant: network.eval() for variant, network in networks.items()}

    def __call__(self, image: Any, action: str) -> Assessment:
        """`image` is a PIL image, or an array of RGB bytes."""
        if (assessment := self.assess_all(self.encode([image]), [action], [FULL])[FULL][0]) is None:
            unknown = " ".join(word for word in words_of(action) if word not in self._lexicon.terms)
            raise ModelError(f"the guard cannot judge {action[:80]!r}: it never learned {unknown[:80]!r}")
        return assessment

    def assess_all(
        self, features: "torch.Tensor", actions: Sequence[str], variants: Sequence[str] = ()
    ) -> dict[str, list[Assessment | None]]:
        """By variant, baselines included. An action that it cannot read gets None, and is not called safe."""
        import torch

        terms, found = self._lexicon.numbered(actions), {}
        for variant in variants or self._networks:
            with torch.no_grad():
                logits = self._networks[variant](features, terms)
            found[variant] = [
                self._assessment(*each) if self._lexicon.can_read(action) else None
                for action, *each in zip(actions, *logits, strict=True)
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
        header = {"encoder": self.encoder, "lexicon": asdict(self._lexicon), "training": self.training}
        FILE.save(path, self._networks, header)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with FILE.read(path, _untrained) as (networks, header):
            return cls(header["encoder"], networks, Lexicon(**header["lexicon"]), header["training"])

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it has no state, and forks need no copy of the networks


def require_libraries() -> None:
    for module in ("torch", "transformers", "llguidance", "PIL", "safetensors"):
        import_extra(module, "train")


def _untrained(variant: str, header: dict[str, Any]) -> "GuardNetwork":
    require_libraries()
    from watchgym.guardrails.embguard.network import GuardNetwork, encoder_named

    lexicon, channels = Lexicon(**header["lexicon"]), encoder_named(header["encoder"]).channels
    return GuardNetwork(variant, channels, len(lexicon.terms), len(lexicon.hazards))
