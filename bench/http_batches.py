"""Posts one large body again and again until SIGINT, and ends with a report like http_load.lua's.

wrk writes megabytes in one system call, which holds its core for milliseconds, and so delays any
other client there whatever the server does. This sends and reads in pieces, as curl does.
"""

import argparse
import contextlib
import http.client
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

PIECE_BYTES = 64 << 10


def pieces(body: memoryview) -> Iterator[memoryview]:
    for start in range(0, len(body), PIECE_BYTES):
        os.sched_yield()
        yield body[start : start + PIECE_BYTES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", type=urlsplit)
    parser.add_argument("body", type=Path)
    arguments = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    body = memoryview(arguments.body.read_bytes())
    connection = http.client.HTTPConnection(arguments.url.netloc)
    requests = errors = 0
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            length = {"Content-Length": str(len(body))}
            connection.request("POST", arguments.url.path, pieces(body), length)
            reply = connection.getresponse()
            while reply.read(PIECE_BYTES):
                os.sched_yield()
            requests += 1
            errors += reply.status != 200
    print(json.dumps({"requests": requests, "errors": errors}))


if __name__ == "__main__":
    main()
