"""Training, and the commands that are built on it."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import product
from contest import Contest, Timer, timer
from shape import ETA, EXPONENT, Shape
from spectra import weight_spectrum
from step_peers import PEERS, repeated

import bbpflow as bf

SMALL, USUAL, LARGE = Shape(50, 10, 3, 100), Shape(600, 40, 8, 1200), Shape(6000, 40, 8, 1200)
WIDE, SMALL_BATCH = Shape(600, 400, 8, 1200), Shape(400, 120, 8, 80)


def peers(shape: Shape, steps: int, precision: str = "double") -> dict[str, Timer]:
    return {name: timer(make(shape, precision, steps)) for name, make in PEERS.items()}


def floor_seconds(command: Path, shape: Shape, precision: str) -> float:
    """A step's normals and products, at the best rates of our kernels, and nothing else."""
    normals, operations = product.numbers(command, "rates", precision)
    gradient = 4 * shape.dim * shape.width * shape.batch
    update = (3 * shape.dim + shape.width) * shape.width**2
    return shape.dim * shape.batch / normals + (gradient + update) / operations


def random_start(shape: Shape, scale: float = 1) -> bf.RandomStart:
    return bf.RandomStart(bf.Teacher.power_law(shape.modes, 1), shape.dim, shape.width, scale)


def simulation(command: Path, shape: Shape, steps: int, engine: str, precision: str) -> Contest:
    """Our times include the start and the report, which the peers are spared."""
    settings: dict[str, Any] = {"exponent": EXPONENT, "eta": ETA, "replicas": 1, "engine": engine}
    training = bf.Training(**settings, batch=shape.batch, single_precision=precision == "float")
    return Contest(
        f"`simulate`, {engine}, {precision}",
        f"{shape}; {steps} steps",
        product.Command(
            command, "simulate", **vars(shape), **settings, steps=steps, precision=precision
        ),
        timer(bf.simulate, random_start(shape), [steps], training),
        peers(shape, steps, precision),
        steps * floor_seconds(command, shape, precision) if engine == "direct" else None,
    )


def simulations(command: Path) -> Iterator[Contest]:
    for shape, steps in [(SMALL, 5000), (USUAL, 100), (LARGE, 10), (WIDE, 20), (SMALL_BATCH, 300)]:
        yield simulation(command, shape, steps, "direct", "double")
    for shape, steps in [(USUAL, 100), (WIDE, 20)]:
        yield simulation(command, shape, steps, "direct", "float")
    for shape, steps in [(USUAL, 100), (LARGE, 10)]:
        yield simulation(command, shape, steps, "auto", "double")


def in_turn(*calls: Callable[[], None]) -> None:
    for call in calls:
        call()


def experiments(command: Path) -> Iterator[Contest]:
    """Their peers train, and for exits take each step's weight spectrum. They have no theory."""
    replicas, steps = 2, 50
    settings: dict[str, Any] = {"exponent": EXPONENT, "eta": ETA, "replicas": replicas}
    for shape in (SMALL, USUAL, LARGE):
        size = f"{shape}; {replicas} × {steps} steps"
        options = vars(shape) | settings
        start, training = random_start(shape), bf.Training(**settings, batch=shape.batch)
        best = min(peers(shape, 2).items(), key=lambda peer: peer[1]() + peer[1]())[0]
        train = PEERS[best](shape, "double", replicas * steps)
        factor = np.array(
            product.start(command, dim=shape.dim, width=shape.width, modes=shape.modes)["Y"]
        )
        look = repeated(partial(weight_spectrum, factor, shape.modes), replicas * steps)
        watching = {best: timer(in_turn, train, look)}
        exits = product.Command(command, "exits", **options, times=steps * ETA)
        yield Contest(
            "`exits`", size, exits, timer(bf.exits, start, [steps * ETA], training), watching
        )
        links = ["flow", "meanfield", "weight", "exits"]
        check = product.Command(command, "check", **options, steps=steps, links=",".join(links))
        yield Contest(
            "`check`",
            size,
            check,
            timer(bf.check, start, steps, training, links=links),
            watching,
        )
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as grid:
            campaign = product.Command(
                command, "campaign", grid.name, **options, steps=steps, out="{scratch}"
            )
            yield Contest("`campaign`", size, campaign, None, {best: timer(train)})
    yield Contest("`figure`", "Figure 5", product.Command(command, "figure", "5", out="{scratch}"))
