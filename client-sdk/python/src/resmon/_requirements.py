"""Imported first, since Python's own error for a missing protobuf names only `google`."""

import sys

try:
    import google.protobuf  # noqa: F401
    import grpc  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"resmon's SDK needs grpcio and protobuf, and {sys.executable} has no `{error.name}`: "
        "activate the project's virtual environment, or run `pip install grpcio protobuf`",
        name=error.name,
    ) from None
