"""Runs the bbpflow command and reads its own timing."""

import io
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Outcome:
    seconds: float
    table: NDArray[np.float64]


def run(command: Path, name: str, **options: object) -> Outcome:
    words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    done = subprocess.run([command, name, *words], capture_output=True, text=True, check=True)
    (seconds,) = re.findall(r"Computed in (\S+) s", done.stderr)
    table = np.genfromtxt(io.StringIO(done.stdout), delimiter=",", skip_header=1, ndmin=2)
    return Outcome(float(seconds), table)
