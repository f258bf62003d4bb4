"""Calls from Python beside the same work in the command, which times the library from C++."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import product
from curves import median_seconds, timed

import bbpflow as bf


def compare_with_command(command: Path) -> None:
    start = bf.RandomStart(bf.Teacher.power_law(4, 1), 200, 16)
    narrow = bf.RandomStart(bf.Teacher.power_law(2, 1), 200, 3).draw()
    teacher = bf.Teacher.power_law(1000, 1)
    near = bf.SeparatedState.near_teacher(teacher, 10**5, 1e-4 * teacher.strengths)
    training = bf.Training(replicas=2, threads=1)
    steps = np.arange(0, 301, 30)

    def cpp(name: str, **options: object) -> Callable[[], float]:
        return partial(product.seconds, command, name, **options)

    random = partial(cpp, dim=200, width=16, modes=4)
    close = partial(cpp, dim=10**5, modes=1000, chi0=1e-4)
    cases: dict[str, tuple[Callable[[], object], Callable[[], float]]] = {
        "flow": (partial(bf.flow, start, [9]), random("flow", times=9)),
        "simulate": (
            partial(bf.simulate, start, steps, training),
            random("simulate", steps="0:300:11", replicas=2, threads=1),
        ),
        "mean_field": (partial(bf.mean_field, start, steps), random("meanfield", steps="0:300:11")),
        "volterra": (partial(bf.volterra, near, steps), close("volterra", steps="0:300:11")),
        "control": (partial(bf.control, near, 10**4), close("control", steps=10**4)),
        "spectrum": (
            partial(bf.spectrum, narrow, "hessian"),
            cpp("spectrum", dim=200, width=3, modes=2, matrix="hessian"),
        ),
        "exits": (
            partial(bf.exits, start, [6], training),
            random("exits", times=6, replicas=2, threads=1),
        ),
    }
    print("\n| Call | C++ | Python over C++ |\n|---|---|---|")
    for name, (call, native) in cases.items():
        python, own = median_seconds([partial(timed, call), native], 15)
        print(f"| {name} | {own:.3g} s | {python / own:.2f} |")
