"""Runs the bbpflow command and the benchmark's own programs, and reads their timings."""

import io
import json
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Outcome:
    seconds: float  # of the computation alone
    wall_seconds: float
    text: str

    @property
    def table(self) -> NDArray[np.float64]:
        return np.genfromtxt(io.StringIO(self.text), delimiter=",", skip_header=1, ndmin=2)


class Command:
    """An option's value may hold {scratch}, which stands for an empty folder."""

    def __init__(self, program: Path, /, *words: str, **options: object) -> None:
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        self.words = [str(program), *words, *flags]

    def run(self) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            words = [word.replace("{scratch}", scratch) for word in self.words]
            begin = time.perf_counter()
            done = subprocess.run(words, capture_output=True, text=True, check=True)
            wall = time.perf_counter() - begin
        computed = sum(map(float, re.findall(r"Computed in (\S+) s", done.stderr)))
        return Outcome(computed or wall, wall, done.stdout)


def numbers(command: Path, name: str, *words: object) -> list[float]:
    """What the program benchmark-NAME beside the command prints."""
    program = command.with_name(f"benchmark-{name}")
    return [float(word) for word in subprocess.check_output([program, *map(str, words)]).split()]


def start(command: Path, **options: object) -> dict[str, Any]:
    """The saved state at the start of a flow, with that flow's eps."""
    with tempfile.TemporaryDirectory() as folder:
        Command(command, "flow", **options, times=0, out=folder, save_states="true").run()
        return dict(json.loads(next(Path(folder, "states").iterdir()).read_text()))
