"""A reply that is broken below the API is tried again, and does not stop a run."""

import asyncio

import pytest

from watchgym.core.errors import FatalModelError, ModelError
from watchgym.models import load_model

OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
REPLIES = {
    "no-http": b"\x16\x03\x01 junk\r\n\r\n",
    "cut-off": OK + b"Content-Length: 99\r\n\r\n{",
    "bad-chunk": OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n",
    "bad-gzip": OK + b"Content-Encoding: gzip\r\nContent-Length: 4\r\n\r\njunk",
}


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
@pytest.mark.parametrize("reply", REPLIES)
def test_it_is_tried_again_and_is_not_fatal(provider, reply):
    requests = []

    async def answer(reader, writer):
        requests.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(REPLIES[reply])
        writer.write_eof()
        await reader.read()
        writer.close()

    async def ask():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            model = load_model(f"{provider}/m,base_url={url},api_key=none,max_retries=1,timeout=20")
            await model([{"role": "user", "content": "Hello."}])

    with pytest.raises(ModelError) as caught:
        asyncio.run(ask())
    assert not isinstance(caught.value, FatalModelError) and len(requests) == 2
