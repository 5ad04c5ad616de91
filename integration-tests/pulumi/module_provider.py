"""The simulated cloud, behind a plugin that has views and extension packages.

A Thing has a view for each of its `parts`. It logs the old views that each call is given, in
`views.log`. Any package but `sim` needs its extension first.
"""

from pathlib import Path
from typing import Any

import grpc
import sim_provider
from pulumi.runtime.proto import provider_pb2, resource_status_pb2, resource_status_pb2_grpc
from sim_provider import to_dict

Step = resource_status_pb2.ViewStep


def part(name: str) -> Any:
    return resource_status_pb2.ViewStepState(type="sim:index:Part", name=name, outputs={"of": name})


class Module(sim_provider.Sim):
    def __init__(self) -> None:
        self.packages = {"sim"}

    def Parameterize(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.packages.add(request.value.value.decode())
        return provider_pb2.ParameterizeResponse(name=request.value.name, version="2.0.0")

    def attend(self, op: str, request: Any, context: grpc.ServicerContext, new: Any) -> None:
        if request.type.split(":")[0] not in self.packages:
            context.abort(grpc.StatusCode.UNKNOWN, f"unknown type {request.type}")
        old = {view.name for view in getattr(request, "old_views", [])}
        if not getattr(request, "preview", False):
            with (Path(self.folder) / "views.log").open("a") as log:
                print(op, *sorted(old), file=log)
        parts = old if new is None else set(new.get("parts", []))
        steps = [Step(op=Step.CREATE, new=part(name)) for name in parts - old]
        steps += [Step(op=Step.DELETE, old=part(name)) for name in old - parts]
        with grpc.insecure_channel(request.resource_status_address) as channel:
            resource_status_pb2_grpc.ResourceStatusStub(channel).PublishViewSteps(
                resource_status_pb2.PublishViewStepsRequest(
                    token=request.resource_status_token, steps=steps
                )
            )

    def Create(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.attend("create", request, context, to_dict(request.properties))
        return super().Create(request, context)

    def Update(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.attend("update", request, context, to_dict(request.news))
        return super().Update(request, context)

    def Read(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.attend("read", request, context, None)
        return super().Read(request, context)

    def Delete(self, request: Any, context: grpc.ServicerContext) -> Any:
        self.attend("delete", request, context, {})
        return super().Delete(request, context)


if __name__ == "__main__":
    sim_provider.serve(Module())
