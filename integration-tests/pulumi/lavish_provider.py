"""The simulated cloud, behind a plugin whose replies are as large or as deep as `value` says."""

import sys
from typing import Any

import grpc
import sim_provider


class Lavish(sim_provider.Sim):
    def Create(self, request: Any, context: grpc.ServicerContext) -> Any:
        reply = super().Create(request, context)
        kind, extra = request.properties["value"], reply.properties.fields["extra"]
        if kind == "items":
            extra.list_value.MergeFromString(b"\n\0" * 3_000_000)
        elif kind == "text":
            extra.string_value = "x" * (65 << 20)
        elif kind == "depth":
            for _ in range(300):
                extra = extra.list_value.values.add()
        while kind == "line":
            sys.stderr.write("x" * 65536)
        return reply


if __name__ == "__main__":
    sim_provider.serve(Lavish())
