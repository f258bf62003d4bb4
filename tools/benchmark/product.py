"""Runs the bbpflow command and reads its own timing."""

import io
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Outcome:
    seconds: float
    table: NDArray[np.float64]


def launch(command: Path, name: str, options: dict[str, object]) -> tuple[float, str]:
    words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    done = subprocess.run([command, name, *words], capture_output=True, text=True, check=True)
    (seconds,) = re.findall(r"Computed in (\S+) s", done.stderr)
    return float(seconds), done.stdout


def seconds(command: Path, name: str, /, **options: object) -> float:
    return launch(command, name, options)[0]


def run(command: Path, name: str, **options: object) -> Outcome:
    seconds, text = launch(command, name, options)
    return Outcome(seconds, np.genfromtxt(io.StringIO(text), delimiter=",", skip_header=1, ndmin=2))


def start(command: Path, **options: object) -> dict[str, Any]:
    """The saved state at the start of a flow, with that flow's eps."""
    with tempfile.TemporaryDirectory() as folder:
        run(command, "flow", **options, times=0, out=folder, save_states="true")
        return dict(json.loads(next(Path(folder, "states").iterdir()).read_text()))
