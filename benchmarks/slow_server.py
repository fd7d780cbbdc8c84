"""A Chat Completions server on loopback that plays the benchmark episode, slowly. It prints its port.

usage: slow_server.py SECONDS_PER_REPLY
"""

import asyncio
import contextlib
import json
import re
import sys

from measures import next_action


async def serve(reader, writer):
    with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError), contextlib.closing(writer):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            request = json.loads(
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            )
            await asyncio.sleep(float(sys.argv[1]))
            message = next_action(request["messages"], request["tools"])
            body = json.dumps(
                {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            ).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n")
            writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
