"""The simulated cloud, behind a plugin that asks for a code before it creates `locked`."""

import getpass
from typing import Any

import grpc
import sim_provider


class Prompting(sim_provider.Sim):
    def Create(self, request: Any, context: grpc.ServicerContext) -> Any:
        if request.name == "locked" and not request.preview:
            request.properties["value"] = getpass.getpass("Code: ")
        return super().Create(request, context)


if __name__ == "__main__":
    sim_provider.serve(Prompting())
