"""Makes the calls of Python's Automation API that come on standard input, one to a line."""

import datetime
import json
import re
import sys
from pathlib import Path

from pulumi import automation

work_dir, inline_file = sys.argv[1:]
stack = None


def inline():
    exec(Path(inline_file).read_text(), {"__name__": __name__})


def open_stack(method, name):
    source = {"project_name": "shop", "program": inline} if inline_file else {"work_dir": work_dir}
    options = automation.LocalWorkspaceOptions(work_dir=work_dir)
    return getattr(automation, method)(name, opts=options, **source)


def revive(fields):
    if fields.keys() == {"value", "secret"}:
        return automation.ConfigValue(**fields)
    if fields.keys() == {"version", "deployment"}:
        return automation.Deployment(**fields)
    return fields


def flatten(value):
    """Spells an object as Node does, so that one test reads both."""
    if isinstance(value, datetime.datetime):
        return value.isoformat()
    fields = {name: field for name, field in vars(value).items() if field is not None}
    return {re.sub("_(.)", lambda it: it[1].upper(), name): fields[name] for name in fields}


for line in sys.stdin:
    receiver, method, arguments, options = json.loads(line, object_hook=revive)
    reply = {"events": []}
    if options.get("on_event"):
        options["on_event"] = reply["events"].append
    try:
        if receiver == "open":
            stack = open_stack(method, *arguments)
        else:
            target = stack if receiver == "stack" else stack.workspace
            reply["result"] = getattr(target, method)(*arguments, **options)
    except automation.CommandError as error:
        reply |= {"error": error.name, "message": str(error)}
    print(json.dumps(reply, default=flatten), flush=True)
