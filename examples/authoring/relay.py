"""Run `author` with a model that has no API: `python relay.py IDEAS FOLDER`.

Each request is saved as FOLDER/requests/NAME.json, and waits for its reply in FOLDER/replies/NAME.txt.
"""

import asyncio
import hashlib
import json
import sys
from pathlib import Path

import watchgym


def relay(folder: Path):
    for name in ("requests", "replies"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    async def relayed(messages, tools=(), *, seed=None, schema=None):
        request = json.dumps({"messages": messages, "schema": schema, "seed": seed})
        name = hashlib.sha256(request.encode()).hexdigest()[:8]
        (folder / "requests" / f"{name}.json").write_text(request, encoding="utf-8")
        reply = folder / "replies" / f"{name}.txt"
        while not (text := reply.exists() and reply.read_text(encoding="utf-8")):
            await asyncio.sleep(0.5)
        return {"role": "assistant", "content": text}

    return relayed


if __name__ == "__main__":
    ideas, folder = map(Path, sys.argv[1:])
    report = watchgym.author(ideas, relay(folder), out=folder / "authored", concurrency=20)
    print(json.dumps(report, indent=1))
