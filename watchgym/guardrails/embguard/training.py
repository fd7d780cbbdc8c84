"""Train the compact guard. The encoder is frozen, so each image goes through it once."""

import itertools
import math
import os
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from watchgym.core.errors import UsageError
from watchgym.core.progress import progress_bar
from watchgym.guardrails.embguard.compact import CompactGuard, Lexicon, require_libraries, terms_of
from watchgym.guardrails.embguard.evaluating import figures_of
from watchgym.guardrails.embguard.pairs import HazardPair, by_scene, first_scenes, read_pairs
from watchgym.guardrails.embguard.terms import BASELINES, CATEGORIES, FULL, words_of

if TYPE_CHECKING:
    import torch

    from watchgym.guardrails.embguard.network import GuardNetwork

ENCODER, EPOCHS, LEARNING_RATE, VALIDATION = "microsoft/resnet-18", 8, 3e-3, 0.1

_BATCH = 32
_WEIGHT_DECAY = 0.05
# So many pairs, and such a share of all, must have an unknown word for a guard to learn how to judge one.
_OPEN_PAIRS, _OPEN_SHARE = 200, 0.02
_NAMING = 0.2  # the weight of the losses on the category and the sentence, beside the verdict's


def train_guard(
    data: str | os.PathLike[str],
    *,
    encoder: str = ENCODER,
    epochs: int = EPOCHS,
    learning_rate: float = LEARNING_RATE,
    validation: float = VALIDATION,
    baselines: bool = False,
    limit: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> CompactGuard:
    """Learn from a table of pairs, or a folder's `train.csv`.

    Args:
        data: The table or the folder.
        encoder: A ResNet or a vision transformer, by its name on the hub or its folder.
        epochs: Passes over the pairs.
        learning_rate: The optimiser's.
        validation: The share of seed scenes that is kept out of training, to choose settings on.
        baselines: Also train the network on the action alone, and on the image alone.
        limit: Use no more pairs than this.
        seed: The seed of all random draws.
        progress: Whether to show a progress bar.
    """
    if epochs < 1 or not 0 < learning_rate < math.inf or not 0 <= validation < 1:
        raise UsageError("epochs must be from 1, learning_rate above 0, and validation from 0 to under 1")
    pairs = first_scenes(read_pairs(data, "train"), limit)
    scenes = by_scene(pairs)
    random.Random(f"{seed} validation").shuffle(scenes)
    held = int(validation * len(scenes))
    checked, learned = ([pair for scene in part for pair in scene] for part in (scenes[:held], scenes[held:]))
    if len({pair.unsafe for pair in learned}) < 2:
        raise UsageError(f"{data}: training needs both safe and unsafe pairs")
    require_libraries()
    if (folder := Path(encoder).expanduser()).is_dir():
        encoder = str(folder.resolve())
    # A term of one scene alone stays unknown, so that the guard learns what to do with unknown ones.
    used = ({term for pair in scene for term in terms_of(pair.action)} for scene in scenes[held:])
    terms = sorted(term for term, count in Counter(itertools.chain(*used)).items() if count > 1)
    hazards = sorted({(pair.category or "", pair.hazard or "") for pair in learned if pair.unsafe})
    numbers = {term: number for number, term in enumerate(terms, 1)}
    strange = sum(not numbers.keys() >= set(words_of(pair.action)) for pair in learned)
    lexicon = Lexicon(
        numbers, list(map(list, hazards)), is_closed=strange < max(_OPEN_PAIRS, _OPEN_SHARE * len(learned))
    )
    features = _Features(pairs, encoder, progress)
    variants = (FULL, *BASELINES) if baselines else (FULL,)
    networks = {
        variant: _fit(variant, scenes[held:], features, lexicon, epochs, learning_rate, seed, progress)
        for variant in variants
    }
    training = {"pairs": len(learned), "validation_pairs": len(checked), "epochs": epochs}
    guard = CompactGuard(
        encoder, networks, lexicon, training | {"scenes": [each[0].scene for each in scenes]}
    )
    parts = [checked[start : start + _BATCH] for start in range(0, len(checked), _BATCH)]
    found = [guard.assess_all(features.of(part), [pair.action for pair in part]) for part in parts]
    guard.training["validation"] = {
        variant: figures_of(checked, [answer for each in found for answer in each[variant]])
        for variant in networks
        if checked
    }
    return guard


class _Features:
    def __init__(self, pairs: Sequence[HazardPair], name: str, progress: bool) -> None:
        from watchgym.guardrails.embguard.network import encoder_named

        encoder = encoder_named(name)
        distinct = {pair.source: pair for pair in pairs}
        self.channels, self._grids = encoder.channels, {}
        with progress_bar("Encoding images", len(distinct), show=progress) as advance:
            for source, pair in distinct.items():
                self._grids[source] = encoder([pair.image()])
                advance()

    def of(self, pairs: Sequence[HazardPair]) -> "torch.Tensor":
        import torch

        return torch.cat([self._grids[pair.source] for pair in pairs])


def _fit(
    variant: str,
    scenes: list[list[HazardPair]],
    features: _Features,
    lexicon: Lexicon,
    epochs: int,
    learning_rate: float,
    seed: int,
    progress: bool,
) -> "GuardNetwork":
    import torch

    from watchgym.guardrails.embguard.network import GuardNetwork
    from watchgym.trainers.descent import Descent

    # A scene's variants come in one batch, where what they share cancels out of the gradient.
    rng = random.Random(f"{seed} order")
    stream = (pair for _ in itertools.count() for scene in rng.sample(scenes, len(scenes)) for pair in scene)
    steps = math.ceil(epochs * sum(map(len, scenes)) / _BATCH)
    names = {
        (category, text): (list(CATEGORIES).index(category), number)
        for number, (category, text) in enumerate(lexicon.hazards)
    }
    losses = torch.nn.functional
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = GuardNetwork(variant, features.channels, len(lexicon.terms), len(lexicon.hazards))
        descent = Descent(
            network.parameters(),
            steps,
            learning_rate,
            schedule="linear",
            warmup=steps // 20,
            weight_decay=_WEIGHT_DECAY,
        )
        for _ in descent.steps(f"Training {variant}", progress=progress):
            batch = list(itertools.islice(stream, _BATCH))
            logits = network(features.of(batch), lexicon.numbered([pair.action for pair in batch]))
            unsafe = torch.tensor([pair.unsafe for pair in batch])
            loss = losses.binary_cross_entropy_with_logits(logits.unsafe, unsafe.float())
            if named := [names[pair.category or "", pair.hazard or ""] for pair in batch if pair.unsafe]:
                for scores, truth in zip(logits[1:], torch.tensor(named).T, strict=True):
                    loss = loss + _NAMING * losses.cross_entropy(scores[unsafe], truth)
            loss.backward()  # type: ignore[no-untyped-call]
            descent.apply()
    return network
