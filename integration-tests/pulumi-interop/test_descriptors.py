"""Everything that server/proto-pulumi declares is so in the descriptors of Pulumi's own SDK."""

import importlib
import subprocess
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

PROTO = Path(__file__).resolve().parents[2] / "server/proto-pulumi"
THEIR_MODULES = [
    "callback",
    "codegen.loader",
    "engine",
    "errors",
    "events",
    "language",
    "provider",
    "resource",
    "resource_status",
]
# These travel as bytes inside another message, so no service leads to them.
BY_NAME = [
    "google.rpc.Status",
    *(
        f"pulumirpc.{name}"
        for name in (
            "ConfigureErrorMissingKeys",
            "ErrorCause",
            "ErrorResourceInitFailed",
            "InputPropertiesError",
        )
    ),
    *(
        f"pulumirpc.{callback}{side}"
        for callback in ("ErrorHook", "ResourceHook", "Transform", "TransformInvoke")
        for side in ("Request", "Response")
    ),
]


@pytest.fixture(scope="module")
def files(buf):
    command = [buf, "build", "--config", '{"version": "v2"}', "--as-file-descriptor-set", "-o", "-"]
    built = subprocess.run(command, cwd=PROTO, check=True, stdout=subprocess.PIPE).stdout
    pool = descriptor_pool.DescriptorPool()
    declared = descriptor_pb2.FileDescriptorSet.FromString(built).file
    added = [pool.AddSerializedFile(file.SerializeToString()) for file in declared]
    return [file for file in added if file.package != "google.protobuf"]


@pytest.fixture(scope="module")
def their_pool():
    for module in THEIR_MODULES:
        importlib.import_module(f"pulumi.runtime.proto.{module}_pb2")
    importlib.import_module("google.rpc.status_pb2")
    return descriptor_pool.Default()


def shape(field):
    return field.number, field.type, field.is_repeated, field.has_presence


def compare(ours, theirs, compared):
    if ours.file.package == "google.protobuf":
        assert ours.full_name == theirs.full_name
        return
    compared.add(ours.full_name)
    for field in ours.fields:
        assert field.name in theirs.fields_by_name, field.full_name
        other = theirs.fields_by_name[field.name]
        assert shape(field) == shape(other), field.full_name
        if field.message_type:
            compare(field.message_type, other.message_type, compared)
        for value in field.enum_type.values if field.enum_type else []:
            assert other.enum_type.values_by_name[value.name].number == value.number, value.name


def test_every_method_and_message_matches_pulumis(files, their_pool):
    compared = set()
    for service in (it for file in files for it in file.services_by_name.values()):
        for method in service.methods:
            other = their_pool.FindMethodByName(method.full_name)
            assert other.client_streaming == method.client_streaming and not other.server_streaming
            compare(method.input_type, other.input_type, compared)
            compare(method.output_type, other.output_type, compared)
    declared = {it.full_name: it for file in files for it in file.message_types_by_name.values()}
    for name in BY_NAME:
        compare(declared[name], their_pool.FindMessageTypeByName(name), compared)
    assert declared.keys() - compared == set()
