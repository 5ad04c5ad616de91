"""Writes a few valid inputs for each fuzz target into target/TARGET/corpus."""

import json
import struct
from pathlib import Path

SIGNATURE = "4dabf18193072939515e22adb298388d"
SECRET = "1b47061264138c4ac30d75fd1eb44270"
PROVIDER = "urn:pulumi:dev::shop::pulumi:providers:a::default"
URN = "urn:pulumi:dev::shop::a:index:T::"

VALUES = {
    "plain": [1.5, True, None, "text", {"a": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"}],
    "asset": {SIGNATURE: "c44067f5952c0a294b673a41bacd8c17", "text": "x"},
    "archive": {SIGNATURE: "0def7320c3a5731c473e5ecbe6d01bc7", "assets": {}},
    "resource": {SIGNATURE: "5cf8f73096256a8f31e491e813e4eb8e", "urn": URN + "db", "id": "1"},
}


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field of less than 16 KiB."""
    size = len(payload)
    length = [size] if size < 128 else [size & 127 | 128, size >> 7]
    return bytes([number << 3 | 2, *length]) + payload


def protobuf_struct(fields: dict[str, object]) -> bytes:
    pairs = (field(1, key.encode()) + field(2, protobuf_value(it)) for key, it in fields.items())
    return b"".join(field(1, pair) for pair in pairs)


def protobuf_value(value: object) -> bytes:
    match value:
        case bool():
            return bytes([0x20, value])
        case float():
            return b"\x11" + struct.pack("<d", value)
        case str():
            return field(3, value.encode())
        case dict():
            return field(5, protobuf_struct(value))
        case list():
            return field(6, b"".join(field(1, protobuf_value(it)) for it in value))
    return b"\x08\x00"


def pulumi_values() -> list[bytes]:
    secret = {SIGNATURE: SECRET, "value": VALUES["plain"]}
    output = {SIGNATURE: "d0e6a833031e9bbcd3f4e8bde6ca49a4", "secret": True, "dependencies": [URN]}
    return [protobuf_struct({"a": it}) for it in [*VALUES.values(), secret, output]]


def deployments() -> list[bytes]:
    def thing(name: str, **more: object) -> dict[str, object]:
        custom = {"custom": True, "id": name, "provider": PROVIDER + "::p"}
        return {"urn": URN + name, "type": "a:index:T", **custom, **more}

    def file(*resources: object, **more: object) -> bytes:
        provider = {"urn": PROVIDER, "type": "pulumi:providers:a", "custom": True, "id": "p"}
        deployment = {"resources": [provider, *resources], **more}
        return json.dumps({"version": 3, "deployment": deployment}).encode()

    app = thing("app", dependencies=[URN + "db"], propertyDependencies={"x": [URN + "db"]})
    return [
        file(thing("db", inputs=VALUES, outputs={"a": {SIGNATURE: SECRET, "plaintext": "1"}})),
        file(thing("db", protect=True), thing("db", id="old", delete=True), app),
        file(pending_operations=[{"type": "creating", "resource": thing("db")}]),
    ]


def plans() -> list[bytes]:
    flags = ["detect_renames", "refresh", "target_dependents", "exclude_dependents"]
    scope = dict.fromkeys(flags, False) | {"targets": ["*"], "excludes": [], "replaces": []}
    steps = {URN + "db": {"action": "update", "inputs": {"a[0]": "00", "b": None}}}
    plan = {"format": 1, "state": "00", "scope": scope, "destroys": {"1": URN + "old"}}
    return [json.dumps(plan | {"steps": steps, "links": {}}).encode()]


SEEDS = {
    "names": [
        text.encode()
        for text in [PROVIDER, "a:b:C$a:b:D::x", "shop/dev", 'a[0].b["c.\\"d"][*]', "-1.5e300"]
    ],
    "plan": plans(),
    "pulumi_state": deployments(),
    "pulumi_value": pulumi_values(),
    "terraform_value": [
        b'["object",{"a":["set","number"],"b":"bool"}]\n\x82\xa1a\x92\x01\xa30.1\xa1b\xd4\x00\x00',
        b'["tuple",["string","dynamic"]]\n\x92\xa1x\x92\xc4\x06"bool"\xc3',
        b'["map","dynamic"]\n{"a":{"type":["list","number"],"value":[1e40,null]}}',
    ],
}

for target, seeds in SEEDS.items():
    corpus = Path(__file__).parent / "target" / target / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (corpus / f"seed-{index}").write_bytes(seed)
