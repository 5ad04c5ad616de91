"""`with_resmon.py TYPE ATTRIBUTE` declares the graph in graph.jsonl with resmon's SDK."""

import json
import sys

import resmon


def program() -> None:
    token, attribute = sys.argv[1:]
    with open("graph.jsonl") as lines:
        for node in map(json.loads, lines):
            fields = node["fields"]
            for name in node["needs"]:
                fields[name] = resmon.ref(token, name).id
            for name in node["later"]:
                fields[name] = resmon.deferred(resmon.ref(token, name).id, "none")
            resmon.Resource(token, node["name"], {attribute: fields})


resmon.run(program)
