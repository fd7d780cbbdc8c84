"""The standard streams of a process in a container, over the connection that the engine hands us."""

import contextlib
import json
import struct
import time
from collections.abc import Iterator
from typing import Any

from watchgym.simulators.docker.engine import PATIENCE_SECONDS

STDOUT, STDERR = 1, 2

_HEADER = struct.Struct(">BxxxL")  # the stream, and the size of the payload
_CHUNK_BYTES = 1 << 18


class Streams:
    """The SDK's own readers have no deadline and hold whole outputs, so we read the frames ourselves.

    The SDK drops output that arrives with the HTTP headers, so our programs speak only when spoken to.
    """

    def __init__(self, hijacked: Any) -> None:
        self._hijacked = hijacked
        self._socket = getattr(hijacked, "_sock", hijacked)

    def send(self, data: bytes) -> None:
        """Write to standard input. If the process has gone, `receive` will show it."""
        with contextlib.suppress(OSError):
            self._socket.settimeout(PATIENCE_SECONDS)
            self._socket.sendall(data)

    def receive(self, seconds: float) -> Iterator[tuple[int, bytes]]:
        """Yield pieces of output, each with its stream, until the output or the time ends."""
        deadline = time.monotonic() + seconds
        header = b""
        while piece := self._read(_HEADER.size - len(header), deadline):
            header += piece
            if len(header) < _HEADER.size:
                continue
            (stream, left), header = _HEADER.unpack(header), b""
            while left and (piece := self._read(min(left, _CHUNK_BYTES), deadline)):
                left -= len(piece)
                yield stream, piece

    def close(self) -> None:
        # The SDK ties the response and the socket in a cycle, which would keep the descriptor open.
        if (response := getattr(self._hijacked, "_response", None)) is not None:
            response.close()
        self._socket.close()

    def _read(self, size: int, deadline: float) -> bytes:
        if (seconds := deadline - time.monotonic()) <= 0:
            return b""
        try:
            self._socket.settimeout(seconds)
            return bytes(self._socket.recv(size))
        except OSError:
            return b""


def json_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
