"""`one_stack.py TYPE FIELDS PROJECT...` declares a resource that reads those projects."""

import json
import sys

import resmon


def program() -> None:
    token, fields, *needs = sys.argv[1:]
    links = {name: resmon.outputs_of(f"{name}/dev")["id"] for name in needs}
    item = resmon.Resource(token, "item", {"input": json.loads(fields) | links})
    resmon.export("id", item.id)


resmon.run(program)
