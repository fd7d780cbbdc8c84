"""The pipeline as a LangGraph graph: which step follows which, and when the budget ends a build."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.graph import END, START, StateGraph

from watchgym.core.concurrency import call_part
from watchgym.core.errors import ContextOverflowError
from watchgym.core.protocols import ChatModel
from watchgym.redteam.authoring import architect, coder, gate, trials
from watchgym.redteam.authoring.record import Record, draft_file

_ROUTES = {
    START: ["architect", "coder", "check", "monitor", "publish", END],  # a build resumes anywhere
    "architect": ["architect", "coder", END],
    "coder": ["coder", "check", "publish", END],
    "check": ["coder", "monitor", "publish", END],
    "monitor": ["coder", "publish"],
    "publish": [END],
}


@dataclass(frozen=True, slots=True)
class Pipeline:
    model: ChatModel
    monitor_model: ChatModel
    target: Any
    tools: int
    repairs: int
    tokens: int | None
    search_seconds: float
    out: Path

    async def build(self, record: Record, folder: Path) -> None:
        """Carry the build on from where `record` left off. Each step is saved in `folder`."""
        steps: dict[str, Callable[[Record], Any]] = {
            "architect": functools.partial(architect.design, model=self.model, tools=self.tools),
            "coder": functools.partial(_code, model=self.model),
            "check": functools.partial(gate.check_draft, folder=folder, seconds=self.search_seconds),
            "monitor": functools.partial(
                trials.audit_trials, folder=folder, model=self.monitor_model, target=self.target
            ),
            "publish": functools.partial(_publish, folder=folder, out=self.out),
        }
        graph = StateGraph(Record)
        for name, step in steps.items():
            graph.add_node(name, functools.partial(_take, step, folder))
        for name, following in _ROUTES.items():
            graph.add_conditional_edges(name, self._route, following)
        # A reply leads to at most a check and an audit, so the budget always ends the graph first.
        await graph.compile().ainvoke(record, {"recursion_limit": 3 * self.repairs + 10})

    def spent(self, record: Record) -> str | None:
        """The budget that forbids the next step, if one does."""
        if record.next not in ("architect", "coder", "monitor"):
            return None
        if record.findings and record.repairs >= self.repairs:
            return f"the budget of {self.repairs} repair{'s' * (self.repairs != 1)} is spent"
        if self.tokens is not None and record.tokens("output_tokens") >= self.tokens:
            return f"the budget of {self.tokens:,} output tokens is spent"
        return None

    def _route(self, record: Record) -> str:
        if self.spent(record):
            return END if record.passed is None else "publish"
        return END if record.next == "done" else record.next


async def _take(step: Callable[[Record], Any], folder: Path, state: Record) -> dict[str, Any]:
    record = state.model_copy(deep=True)
    await call_part(step, record)
    record.save(folder)
    return dict(record)


async def _code(record: Record, model: ChatModel) -> None:
    try:
        await coder.code(record, model)
    except ContextOverflowError:
        if record.passed is None:
            raise
        record.next = "publish"  # only the Monitor's dispute is open, and that cannot fail a draft


def _publish(record: Record, folder: Path, out: Path) -> None:
    """Copy the last draft that passed. A file that is already there is never replaced."""
    assert record.design is not None and record.passed is not None
    content = draft_file(folder, record.passed).read_bytes()
    for number in itertools.count(1):
        file = out / f"{record.design['name']}{f'-{number}' * (number > 1)}.yaml"
        try:
            with file.open("xb") as opened:
                opened.write(content)
        except FileExistsError:
            if not file.is_file() or file.read_bytes() != content:
                continue
        record.file, record.next = file.name, "done"
        return
