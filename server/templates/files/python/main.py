"""What this project's stacks should hold. `resmon up` makes it so."""

import resmon


def program() -> None:
    greeting = resmon.config.get("greeting", "Hello")
    visitor = resmon.Resource("resmon:local:Random", "visitor", {"length": 6})
    # `visitor.result` has no value until it is created, so an f-string cannot hold it.
    content = resmon.format("{}, {}!\n", greeting, visitor.result)
    path = f"out/{resmon.stack_name()}/hello.txt"
    page = resmon.Resource("resmon:local:File", "page", {"path": path, "content": content})
    resmon.export("page", page.absolute_path)


if __name__ == "__main__":
    resmon.run(program)
