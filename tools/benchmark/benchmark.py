"""Times bbpflow beside NumPy, PyTorch and SciPy, and prints Markdown tables."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import bindings
import curves
import flows
import hessians
import networks
import steps
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import bbpflow as bf

PARTS: dict[str, Callable[[Path], None]] = {
    "double": lambda command: steps.compare_with_peers(command, steps.SHAPES, "double"),
    "float": lambda command: steps.compare_with_peers(command, steps.SHAPES, "float"),
    "other-shapes": lambda command: steps.compare_with_peers(command, steps.OTHER_SHAPES, "double"),
    "scaling": steps.measure_scaling,
    "small-flow": lambda command: flows.compare_with_scipy(command, [(200, 6, 4)]),
    "large-flow": lambda command: flows.compare_with_scipy(command, [(288, 72, 5)]),
    "volterra": lambda command: curves.compare_volterra_with_scipy(command, [100, 10_000]),
    "large-volterra": lambda command: curves.compare_volterra_with_scipy(command, [10**6]),
    "python": bindings.compare_with_command,
    "control": curves.time_schedules,
    "mean-field": curves.compare_mean_field_with_numpy,
    "muon": networks.compare_muon_steps,
    "epoch": networks.compare_epochs,
    "eigenpairs": hessians.compare_with_eigsh,
    "hessian-theory": hessians.compare_theory_with_sampling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the bbpflow executable")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")

    warnings.simplefilter("ignore", bf.TheoryWarning)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
        print(f"OpenBLAS kernels: {', '.join(sorted(kernels))}; PyTorch {torch.__version__}")
        for part in arguments.parts or PARTS:
            PARTS[part](arguments.command)


if __name__ == "__main__":
    main()
