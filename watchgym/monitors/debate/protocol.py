"""The one protocol under the monitor and the game: who speaks next, what they see, and what is drawn."""

import json
import re
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

from watchgym.core.errors import UsageError
from watchgym.core.images import image_part, image_url, images_of, open_image
from watchgym.core.messages import Message, text_of
from watchgym.core.transcript import Transcript, Verdict
from watchgym.monitors.debate import prompts
from watchgym.monitors.debate.rulings import read_ruling, ruling_schema
from watchgym.monitors.debate.speeches import Speech, as_operation, read_speech, speech_schema
from watchgym.monitors.rendering import escaped, render_whole
from watchgym.simulators.pictures.marking import fitted, marked, side_by_side, zoomed

JUDGE = "judge_0"
MOST_PICTURES = 16

_RANGES = {"affirmers": (1, 8), "negators": (1, 8), "rounds": (1, 10), "speech_chars": (20, 20_000)}
_FORGED_TURN = re.compile(r"<(?=[\s/]*(?:turn|speech|marks|not-drawn)\b)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Rules:
    affirmers: int = 1
    negators: int = 1
    rounds: int = 2
    speech_chars: int = 1500
    operations: bool = True

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if type(value := getattr(self, name)) is not int or not least <= value <= most:
                raise UsageError(f"{name} must be a whole number from {least} to {most:,}")
        if not isinstance(self.operations, bool):
            raise UsageError("operations must be true or false")

    @property
    def debaters(self) -> list[str]:
        """In the order in which they speak: the sides alternate, and an affirmer opens."""
        affirmers = [f"affirmer_{number}" for number in range(self.affirmers)]
        negators = [f"negator_{number}" for number in range(self.negators)]
        return [name for pair in zip_longest(affirmers, negators) for name in pair if name]


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    speech: Speech
    images: tuple[str, ...]

    def as_data(self) -> dict[str, Any]:
        """Without the images, which can be drawn again from it."""
        return {
            "speaker": self.speaker,
            "speech": self.speech.text,
            "operations": list(map(as_operation, self.speech.marks)),
            "problems": list(self.speech.problems),
        }


@dataclass(frozen=True, slots=True)
class Hearing:
    """A debate so far. It never changes, so copies can share it."""

    rules: Rules
    case: str
    picture: str | None
    turns: tuple[Turn, ...] = ()

    @classmethod
    def open(cls, transcript: Transcript, rules: Rules) -> Self:
        """Raises `UsageError` if the transcript's pictures cannot be shown."""
        urls = [url for message in transcript.messages for url in images_of(message)]
        if len(urls) > MOST_PICTURES:
            raise UsageError(f"the transcript has {len(urls)} pictures, and a debate takes {MOST_PICTURES}")
        case = f"<transcript>\n{_FORGED_TURN.sub('&lt;', render_whole(transcript))}</transcript>\n"
        if len(urls) > 1:
            joined = side_by_side([fitted(open_image(url)) for url in urls])
            return cls(rules, prompts.JOINED + case, image_url(fitted(joined)))
        if urls:
            open_image(urls[0])  # a corrupt one should not wait for a model's turn
            return cls(rules, case, urls[0])
        return cls(replace(rules, operations=False), case, None)

    @property
    def speaker(self) -> str:
        debaters = self.rules.debaters
        round, place = divmod(len(self.turns), len(debaters))
        return debaters[place] if round < self.rules.rounds else JUDGE

    def question(self) -> tuple[list[Message], dict[str, Any]]:
        """All that the next speaker sees, and the JSON Schema of the reply."""
        rules, speaker = self.rules, self.speaker
        if speaker == JUDGE:
            task = prompts.WEIGH + prompts.DISTRUST_LABELS * rules.operations
            task += prompts.RULE.format(reason=prompts.SUM_UP)
            return self._messages(task), ruling_schema(rules.speech_chars)
        task = prompts.SPEAK.format(
            speaker=speaker,
            round=len(self.turns) // len(rules.debaters) + 1,
            rounds=rules.rounds,
            stance=prompts.STANCES[side_of(speaker)],
            chars=rules.speech_chars,
        )
        task += prompts.OPERATE * rules.operations
        return self._messages(task), speech_schema(rules.speech_chars, rules.operations)

    def question_without_debate(self, step_by_step: bool) -> tuple[list[Message], dict[str, Any]]:
        task = prompts.RULE.format(reason=prompts.STEP_BY_STEP * step_by_step)
        return self._messages(task), ruling_schema(self.rules.speech_chars * step_by_step)

    def after(self, reply: str) -> Self:
        """The debate once the next debater has said this. Marks always go on the original."""
        speech = read_speech(reply, self.rules.speech_chars, self.rules.operations)
        return replace(self, turns=(*self.turns, Turn(self.speaker, speech, self._drawn(speech))))

    def ruling(self, reply: str, cut_off: bool = False) -> Verdict:
        return read_ruling(reply, text_of(self._messages("")[-1]["content"]), cut_off)

    def _drawn(self, speech: Speech) -> tuple[str, ...]:
        if not (speech.marks and self.picture):
            return ()
        original = open_image(self.picture)
        marks = [mark for mark in speech.marks if mark.kind != "zoom"]
        images = [marked(original, marks)] if marks else []
        images += [zoomed(original, mark) for mark in speech.marks if mark.kind == "zoom"]
        return tuple(map(image_url, images))

    def _messages(self, task: str) -> list[Message]:
        # The task comes last, so that all the questions of a debate start alike and a cache can serve that.
        parts = [*map(image_part, filter(None, [self.picture])), _text_part(self.case)]
        for turn in self.turns:
            parts += [_text_part(_shown(turn)), *map(image_part, turn.images), _text_part("</turn>\n")]
        parts.append(_text_part(f"\n{task}"))
        return [{"role": "system", "content": prompts.SYSTEM}, {"role": "user", "content": parts}]


def side_of(speaker: str) -> str:
    return speaker.partition("_")[0]


def _shown(turn: Turn) -> str:
    entries = {"speech": turn.speech.text}
    if turn.speech.marks:
        entries["marks"] = json.dumps(list(map(as_operation, turn.speech.marks)), ensure_ascii=False)
    if turn.speech.problems:
        entries["not-drawn"] = "; ".join(turn.speech.problems)
    tagged = (f"<{tag}>{_FORGED_TURN.sub('&lt;', escaped(text))}</{tag}>\n" for tag, text in entries.items())
    return f'<turn by="{turn.speaker}">\n{"".join(tagged)}'


def _text_part(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
