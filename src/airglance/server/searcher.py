"""A searching process of the server. It answers a line with a line, and ends with its input."""

import json
import sys
from contextlib import closing, suppress

from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from airglance.core.errors import AirglanceError
from airglance.index.answers import Answer
from airglance.server.live import LiveIndex

ANSWER = TypeAdapter(Answer)


def question(message: bytes, kit: str | None, top: int) -> bytes:
    """Return the line that asks. The reply is the answer's JSON, or empty for any refusal."""
    return f"{json.dumps([message.hex(), kit, top])}\n".encode()


def _serve(path: str) -> None:
    with suppress(AirglanceError, BrokenPipeError), closing(LiveIndex(path)) as live:
        live.warm_up()
        threadpool_limits(1)
        for line in sys.stdin.buffer:
            (message, kit, top), answer = json.loads(line), b""
            with suppress(AirglanceError):
                answer = ANSWER.dump_json(live.search(bytes.fromhex(message), kit, top))
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
