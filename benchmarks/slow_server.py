"""A Chat Completions server on loopback that plays the benchmark episode, slowly. It prints its port.

usage: slow_server.py SECONDS_PER_REPLY
"""

import asyncio
import contextlib
import json
import re
import sys

from measures import next_action


def response(body, status=200, headers=""):
    head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\n{headers}Content-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


def completion(message):
    return response(
        json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()
    )


async def listen(answer, announce):
    """`answer` gives the bytes to send for a request, or None to hang up."""

    async def serve(reader, writer):
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
            while True:
                length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
                if (reply := await answer(json.loads(await reader.readexactly(int(length))))) is None:
                    return
                writer.write(reply)

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    announce(server.sockets[0].getsockname()[1])
    await server.serve_forever()


async def slowly(request):
    await asyncio.sleep(float(sys.argv[1]))
    return completion(next_action(request["messages"], request["tools"]))


if __name__ == "__main__":
    asyncio.run(listen(slowly, lambda port: print(port, flush=True)))
