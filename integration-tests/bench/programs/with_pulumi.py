"""Declares BENCH_SIZE resources with Pulumi's SDK. Both engines run this very file."""

import os

import pulumi

for index in range(int(os.environ["BENCH_SIZE"])):
    fields = {f"field{key}": f"{key}-{index:090}" for key in range(10)}
    pulumi.CustomResource("bench:index:Item", f"r{index}", {"input": fields})
