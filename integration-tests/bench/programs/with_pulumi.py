"""Declares the graph in graph.jsonl with Pulumi's SDK. Both engines run this very file."""

import json

import pulumi

resources: dict[str, pulumi.CustomResource] = {}
with open("graph.jsonl") as lines:
    for node in map(json.loads, lines):
        fields = node["fields"] | {name: resources[name].id for name in node["needs"]}
        resources[node["name"]] = pulumi.CustomResource(
            "bench:index:Item", node["name"], {"input": fields}
        )
