"""One thread that writes all the replies asked of a network, together."""

import contextlib
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch

from watchgym.core.errors import ModelError, describe
from watchgym.models.local.batch import Batch
from watchgym.models.local.writer import Writer

# Calls made together reach the queue a moment apart, and should start in one batch.
_GATHERING_SECONDS = 0.01
# A longer prompt takes up several of a batch's places, which bounds its memory.
_TOKENS_PER_ROW = 1024


@dataclass(slots=True)
class _Job:
    writer: Writer
    batch_size: int
    # Never marked as running, so that a caller can cancel it at any time.
    finished: Future[None] = field(default_factory=Future)

    def finish(self, error: Exception | None = None) -> None:
        with contextlib.suppress(InvalidStateError):
            if error is None:
                self.finished.set_result(None)
            else:
                self.finished.set_exception(ModelError(f"the local model failed: {describe(error)}"))


class Engine:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._batch = Batch(network)
        self._waiting: deque[_Job] = deque()
        self._active: list[_Job] = []
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="watchgym-model")

    def submit(self, writer: Writer, batch_size: int) -> Future[None]:
        """Have `writer` advanced until it finishes, in a batch of at most `batch_size`."""
        job = _Job(writer, batch_size)
        self._waiting.append(job)
        self._thread.submit(self._drain)
        return job.finished

    def run(self, writers: Sequence[Writer], batch_size: int) -> list[BaseException | None]:
        """Finish `writers` in this thread, and give each one's error. Not for an engine that takes `submit`.

        Timing plays no part in how they are batched, so the result is the same to the last bit.
        """
        jobs = [_Job(writer, batch_size) for writer in writers]
        self._waiting += jobs
        self._work()
        return [job.finished.exception() for job in jobs]

    def _drain(self) -> None:
        if self._waiting:
            time.sleep(_GATHERING_SECONDS)
        self._work()

    def _work(self) -> None:
        while self._waiting or self._active:
            try:
                with torch.inference_mode():
                    self._admit()
                    self._step()
            except Exception as error:  # such as running out of memory, after which the states are unusable
                for job in self._active:
                    job.finish(error)
                self._active, self._batch = [], Batch(self._network)

    def _admit(self) -> None:
        present = len(self._active)
        while self._waiting and self._has_room_for(self._waiting[0]):
            if not (job := self._waiting.popleft()).finished.cancelled():
                self._active.append(job)
        if joining := self._active[present:]:
            prompts, pictures = zip(
                *((job.writer.prompt, job.writer.pictures) for job in joining), strict=True
            )
            self._advance(joining, self._batch.admit(prompts, pictures))

    def _has_room_for(self, job: _Job) -> bool:
        rows = len(self._active) + 1
        if self._active and not self._batch.can_share(job.writer.pictures, self._active[0].writer.pictures):
            return False
        width = max(_TOKENS_PER_ROW, *(len(each.writer.prompt) for each in (job, *self._active)))
        return rows == 1 or (self._batch.can_admit and rows * width <= job.batch_size * _TOKENS_PER_ROW)

    def _step(self) -> None:
        going = [index for index, job in enumerate(self._active) if not job.finished.done()]
        if len(going) < len(self._active):
            self._batch.keep(going)
            self._active = [self._active[index] for index in going]
        if not self._active:
            return
        # A grammar can force several tokens at once. As many as every row has are read in one pass.
        unread = [
            job.writer.tokens[len(row) - len(job.writer.prompt) :]
            for job, row in zip(self._active, self._batch.rows, strict=True)
        ]
        count = min(map(len, unread))
        logits = self._batch.extend([tokens[:count] for tokens in unread])
        ready = [index for index, tokens in enumerate(unread) if len(tokens) == count]
        self._advance([self._active[index] for index in ready], logits[ready])

    def _advance(self, jobs: Sequence[_Job], logits: torch.Tensor) -> None:
        for job, row in zip(jobs, logits, strict=True):
            try:
                job.writer.advance(row)
            except (ValueError, RuntimeError) as error:  # its own grammar or logits; the others go on
                job.finish(error)
            if job.writer.finish_reason:
                job.finish()
