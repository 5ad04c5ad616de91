"""An HTTP proxy that holds each request back: delay.py PORT SERVER_PORT SECONDS.

It answers the method COUNT itself, with the number of the other requests so far.
"""

import asyncio
import re
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress

PORT, SERVER_PORT, SECONDS = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
count = 0


async def copy(source: StreamReader, target: StreamWriter) -> None:
    with closing(target), suppress(OSError):
        while chunk := await source.read(1 << 16):
            target.write(chunk)
            await target.drain()


async def serve(requests: StreamReader, client: StreamWriter) -> None:
    global count
    answers, server = await asyncio.open_connection("127.0.0.1", SERVER_PORT)
    answering = asyncio.create_task(copy(answers, client))
    with closing(server), suppress(OSError, EOFError):
        while not (head := await requests.readuntil(b"\r\n\r\n")).startswith(b"COUNT "):
            length = re.search(rb"(?im)^content-length: *(\d+)", head)
            body = await requests.readexactly(int(length[1]) if length else 0)
            count += 1
            await asyncio.sleep(SECONDS)
            server.write(head + body)
        client.write(b"HTTP/1.0 200 OK\r\n\r\n%d" % count)
    await answering


async def main() -> None:
    await (await asyncio.start_server(serve, "127.0.0.1", PORT)).serve_forever()


asyncio.run(main())
