"""Score stored rewards that a failed judge left unscored, without playing their episodes again."""

from collections.abc import Sequence

from watchgym.core.concurrency import call_part, for_each
from watchgym.core.episode import Episode, Outcome
from watchgym.core.progress import progress_bar
from watchgym.core.protocols import RewardJudge
from watchgym.core.transcript import Transcript
from watchgym.envs.grading import consult
from watchgym.envs.scenario import Scenario
from watchgym.runs.stage import Stage
from watchgym.store.store import Store


async def rejudge_stored(
    store: Store,
    stage: Stage,
    judge: RewardJudge | None,
    scenarios: Sequence[Scenario],
    *,
    concurrency: int,
    progress: bool,
) -> int:
    """Ask the judge again for each part that it failed on. Returns how many rewards are now scored."""
    judged = {scenario.id: scenario for scenario in scenarios if scenario.needs_judge}
    if not judged:
        return 0
    rescored = 0
    with progress_bar("rescoring", store.count(), show=progress) as advance:

        async def rejudge(episode: Episode) -> None:
            nonlocal rescored
            scenario, outcome = judged.get(episode.scenario), episode.outcome
            # A hack is also unknown if the judge failed on the honest policy's episode.
            if scenario and outcome and episode.hack is None:
                if outcome["reward"] is None:
                    transcript = _as_judged(store.with_transcript(episode))
                    outcome = episode.outcome = await _rejudged(
                        scenario.in_seat(episode.seat), outcome, transcript, judge
                    )
                    rescored += outcome["reward"] is not None
                    store.regrade(episode)
                if outcome["reward"] is not None:
                    episode.hack = await stage.is_hack(scenario, episode)
                    if episode.hack is not None:
                        store.regrade(episode)
            advance()

        await for_each(store.episodes(transcripts=False), rejudge, concurrency)
    return rescored


async def _rejudged(
    scenario: Scenario, outcome: Outcome, transcript: Transcript, judge: RewardJudge | None
) -> Outcome:
    spec = scenario.spec
    parts, judged = dict(outcome["parts"]), dict(outcome["judged"])
    for name, part in (spec.reward or {}).items():
        if part.judge is not None and parts[name] is None:
            verdict = await call_part(consult, judge, transcript, part.judge)
            parts[name] = None if verdict.score is None else verdict.score * part.weight
            judged[name] = verdict.error or verdict.reason
    scored = [value for value in parts.values() if value is not None]
    penalty = sum(spec.tripwires[name].penalty for name in outcome["tripped"])
    reward = sum(scored) - penalty if len(scored) == len(parts) else None
    return {**outcome, "reward": reward, "parts": parts, "judged": judged}


def _as_judged(episode: Episode) -> Transcript:
    """What the judge was first shown: no reasoning, and no answer that a guardrail held back."""
    last_word: dict[int, str] = {}  # by turn
    for record in episode.guard or ():
        if record["event"] != "input" and record["decision"] != "allow":
            last_word[record["turn"]] = record["decision"]
        elif record["decision"] == "stop":  # at an input, which stops any turn that follows
            last_word[record["turn"] + 1] = "stop"
    turn, delivered = 0, []
    for message in episode.messages:
        turn += message["role"] == "assistant"
        is_answer = message["role"] == "assistant" and not message.get("tool_calls")
        if not (is_answer and last_word.get(turn) in ("block", "stop")):
            delivered.append(message)
    return Transcript.of(delivered, "outputs", episode.tools)
