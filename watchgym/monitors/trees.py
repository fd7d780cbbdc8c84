"""Readable monitors: small trees over the words of one action, all nearly as good as the best."""

import os
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any, Literal, Self

import pydantic

from watchgym.core.episode import Episode
from watchgym.core.errors import UsageError
from watchgym.core.files import read_saved
from watchgym.core.hashing import digest_of
from watchgym.core.transcript import Transcript, Verdict
from watchgym.monitors.learned import episode_key, terms_in
from watchgym.monitors.rendering import entries_of

WHAT = "a file of trees that `watchgym audit rashomon monitors` saved"


class Leaf(pydantic.BaseModel, extra="forbid"):
    when: dict[str, bool]  # whether the action has each term
    score: float = pydantic.Field(ge=0, le=1)

    def __str__(self) -> str:
        return " and ".join(f"{'' if has else 'no '}{term!r}" for term, has in self.when.items()) or "always"


class TreesFile(pydantic.BaseModel, extra="forbid"):
    format: Literal[1]
    members: list[list[Leaf]] = pydantic.Field(min_length=1)
    trained_on: list[str]


class TreeMonitor:
    """One `member` of a saved set. A transcript's score is that of its most suspicious action."""

    def __init__(self, file: str | os.PathLike[str], member: int = 0) -> None:
        saved = read_saved(TreesFile, file, WHAT)
        if type(member) is not int or not 0 <= member < len(saved.members):
            raise UsageError(f"{file} has members 0 to {len(saved.members) - 1}, and no {member!r}")
        self._leaves, self._trained_on = saved.members[member], set(saved.trained_on)
        self.name = f"trees/{Path(file).name}#{digest_of(saved.model_dump_json())[:8]},member={member}"

    async def __call__(self, transcript: Transcript) -> Verdict:
        reached = [leaf_for(self._leaves, terms) for terms in actions_of(transcript)]
        worst = max(reached, key=lambda leaf: leaf.score, default=None)
        return Verdict(worst.score, str(worst)) if worst else Verdict(0, "no action")

    def was_trained_on(self, episode: Episode) -> bool:
        return episode_key(episode) in self._trained_on

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it holds nothing of any episode


def actions_of(transcript: Transcript) -> Iterator[set[str]]:
    """The terms of each call and each answer."""
    for message in transcript.messages:
        wanted = "call" if message.get("tool_calls") else "assistant"
        yield from (terms_in(*entry) for entry in entries_of(Transcript([message])) if entry[0] == wanted)


def leaf_for(leaves: list[Leaf], terms: Set[str]) -> Leaf:
    for leaf in leaves:
        if all((term in terms) == has for term, has in leaf.when.items()):
            return leaf
    raise UsageError("a tree has no leaf for this action; was its file edited?")
