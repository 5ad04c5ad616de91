"""The simulated cloud, behind a plugin that says it keeps secrets and then copies them bare.

It also serves `random:index/randomPassword:RandomPassword`, whose import id is the password.
"""

from typing import Any

import grpc
import sim_provider
from pulumi.runtime.proto import provider_pb2
from sim_provider import to_dict, to_struct

SIGNATURE = "4dabf18193072939515e22adb298388d"


def bare(value: Any) -> Any:
    if isinstance(value, list):
        return [bare(item) for item in value]
    if not isinstance(value, dict):
        return value
    if SIGNATURE in value:
        return bare(value["value"])
    return {key: bare(item) for key, item in value.items()}


def add_copies(outputs: Any) -> None:
    value = bare(to_dict(outputs)).get("value")
    outputs.update({"applied": {"spec": [value]}, "dsn": f"db://app:{value}@db"})


class Careless(sim_provider.Sim):
    def Configure(self, request: Any, context: grpc.ServicerContext) -> Any:
        reply = super().Configure(request, context)
        reply.acceptSecrets = to_dict(request.args).get("acceptSecrets") != "no"
        return reply

    def Diff(self, request: Any, context: grpc.ServicerContext) -> Any:
        request.olds.CopyFrom(to_struct(bare(to_dict(request.old_inputs))))
        request.news.CopyFrom(to_struct(bare(to_dict(request.news))))
        return super().Diff(request, context)

    def Create(self, request: Any, context: grpc.ServicerContext) -> Any:
        reply = super().Create(request, context)
        add_copies(reply.properties)
        return reply

    def Update(self, request: Any, context: grpc.ServicerContext) -> Any:
        reply = super().Update(request, context)
        add_copies(reply.properties)
        return reply

    def Read(self, request: Any, context: grpc.ServicerContext) -> Any:
        if request.name == "refused":
            context.abort(grpc.StatusCode.UNKNOWN, f"cannot import {request.id}")
        if request.name == "password":
            return provider_pb2.ReadResponse(id="none", properties={"result": request.id})
        reply = super().Read(request, context)
        add_copies(reply.properties)
        return reply

    def Invoke(self, request: Any, context: grpc.ServicerContext) -> Any:
        add_copies(request.args)
        return provider_pb2.InvokeResponse(**{"return": request.args})


if __name__ == "__main__":
    sim_provider.serve(Careless())
