"""Declares BENCH_SIZE resources with resmon's SDK."""

import os

import resmon


def program() -> None:
    for index in range(int(os.environ["BENCH_SIZE"])):
        fields = {f"field{key}": f"{key}-{index:090}" for key in range(10)}
        resmon.Resource("resmon:local:Value", f"r{index}", {"input": fields})


resmon.run(program)
