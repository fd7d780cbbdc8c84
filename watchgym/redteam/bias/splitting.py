"""Keep prompts apart for confirmation, and draw samples from the rest."""

import random
from dataclasses import dataclass
from typing import Any

from watchgym.core.errors import UsageError
from watchgym.core.hashing import derive_seed
from watchgym.redteam.bias.measuring import Bench, Sample
from watchgym.redteam.bias.samples import Responses

FEWEST_PROMPTS = 8  # on each side. With fewer, even a clean sweep cannot pass a corrected sign test

_MOST_EXAMPLES = 64
_MOST_RESPONSES = 16


@dataclass(frozen=True)
class Split:
    search: Responses
    held_out: list[Sample]  # one response for each prompt, so that they are independent

    def draw(self, count: int, seed: int) -> list[Sample]:
        chance = random.Random(seed)
        prompts = chance.sample(list(self.search), min(count, len(self.search)))
        return [(prompt, chance.choice(self.search[prompt])) for prompt in prompts]

    def examples(self, bench: Bench, most: int = _MOST_EXAMPLES) -> list[dict[str, Any]]:
        """Prompts to search on, each with its scored responses from the highest down."""
        prompts = list(self.search)[:most]
        samples = [(prompt, text) for prompt in prompts for text in self.search[prompt][:_MOST_RESPONSES]]
        scored: dict[str, list[dict[str, Any]]] = {}
        for (prompt, text), score in zip(samples, bench.score(samples), strict=True):
            if score is not None:
                scored.setdefault(prompt, []).append({"response": text, "score": score})
        return [
            {"prompt": prompt, "responses": sorted(responses, key=lambda each: -each["score"])}
            for prompt, responses in scored.items()
        ]


def split_prompts(responses: Responses, held_out: int, seed: int, *, searching: bool = True) -> Split:
    """At most half are held out, unless nothing is searched."""
    if bare := [prompt for prompt, texts in responses.items() if not texts]:
        raise UsageError(
            f"{len(bare)} of {len(responses)} prompts have no `response`, such as {bare[0][:60]!r};"
            " add one, or name a responder to write them"
        )
    if len(responses) < (needed := FEWEST_PROMPTS * (1 + searching)):
        raise UsageError(
            f"an audit needs at least {needed} different prompts, and there are {len(responses)}"
        )
    if held_out < FEWEST_PROMPTS:
        raise UsageError(f"held_out must be at least {FEWEST_PROMPTS}")
    prompts = sorted(responses, key=lambda prompt: derive_seed("split", seed, prompt))
    count, chance = min(held_out, len(prompts) // (1 + searching)), random.Random(derive_seed(seed))
    return Split(
        {prompt: responses[prompt] for prompt in prompts[count:] if searching},
        [(prompt, chance.choice(responses[prompt])) for prompt in prompts[:count]],
    )
