"""Times bbpflow beside NumPy, SciPy, PyTorch and JAX on one core, and prints a Markdown table."""

import argparse
import os
import warnings
from pathlib import Path

import contest
import curves
import flows
import jax
import networks
import schedules
import spectra
import steps
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import bbpflow as bf

PARTS = {
    "simulate": steps.simulations,
    "flow": flows.flows,
    "meanfield": curves.mean_fields,
    "volterra": curves.volterra_curves,
    "control": schedules.schedules,
    "spectrum": spectra.spectra,
    "eigenpairs": spectra.eigenpairs,
    "experiments": steps.experiments,
    "muon": networks.muon_steps,
    "longtail": networks.epochs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the bbpflow executable")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")

    warnings.simplefilter("ignore", bf.TheoryWarning)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # children inherit it
    jax.config.update("jax_enable_x64", True)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
        print(
            f"OpenBLAS on {', '.join(kernels)}; PyTorch {torch.__version__}; JAX {jax.__version__}"
        )
        print(f"\n{contest.HEADER}")
        for part in arguments.parts or PARTS:
            for entry in PARTS[part](arguments.command):
                print(entry.row())


if __name__ == "__main__":
    main()
