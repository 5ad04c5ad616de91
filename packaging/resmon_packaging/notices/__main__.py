"""Prints the notices for this platform."""

import sys

from ..common import Failure
from ..target import host
from . import generate

try:
    sys.stdout.buffer.write(generate(host()).encode())
except Failure as failure:
    sys.exit(f"error: {failure}")
