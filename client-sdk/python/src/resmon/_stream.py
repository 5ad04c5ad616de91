"""The `Monitor.Run` call."""

import queue
from collections.abc import Iterator

import grpc

from ._endpoint import Endpoint, connect, explain, metadata
from ._wire import parse
from .v1 import monitor_pb2 as monitor

_BATCH_BYTES = 1 << 20


class Stream:
    """Any thread may send, and never blocks. One thread reads, by iterating."""

    def __init__(self, endpoint: Endpoint, first: monitor.ClientMessage) -> None:
        self._endpoint = endpoint
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._inbox: Iterator[monitor.ServerMessage] = iter(())
        self.tell(first)
        credentials = metadata(endpoint)
        self._channel = connect(endpoint)
        call: grpc.StreamStreamMultiCallable[bytes, bytes]
        call = self._channel.stream_stream("/resmon.v1.Monitor/Run")
        self._responses = call(self._batches(), metadata=credentials)

    def send(self, request: monitor.RunRequest) -> None:
        self._outbox.put(request.SerializeToString())

    def tell(self, message: monitor.ClientMessage) -> None:
        self.send(monitor.RunRequest(messages=[message]))

    def close(self) -> None:
        self._outbox.put(None)
        self._channel.close()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> monitor.ServerMessage:
        # Not a generator, so that reading can go on after a KeyboardInterrupt.
        while (message := next(self._inbox, None)) is None:
            try:
                self._inbox = iter(parse(monitor.RunResponse, next(self._responses)).messages)
            except grpc.RpcError as error:
                raise explain(self._endpoint, error) from None
        return message

    def _batches(self) -> Iterator[bytes]:
        """Whatever has queued up. Encoded requests, joined, are one with all of their messages."""
        batch = bytearray()
        while (request := self._outbox.get()) is not None:
            if batch and len(batch) + len(request) > _BATCH_BYTES:
                yield bytes(batch)
                batch.clear()
            batch += request
            if self._outbox.empty():
                yield bytes(batch)
                batch.clear()
