"""The time of a training step against the peers, and how it scales with d and with threads."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import product
from step_peers import ETA, EXPONENT, Shape, numpy_step, torch_step

SHAPES = [
    Shape(72, 36, 6, 288),
    Shape(1024, 64, 16, 2048),
    Shape(1024, 512, 16, 2048),
    Shape(16384, 16, 16, 1024),
]
OTHER_SHAPES = [Shape(20, 3, 2, 50), Shape(300, 100, 10, 64), Shape(3000, 150, 30, 1000)]

# Takes a number of steps, and returns the seconds that they took.
Timer = Callable[[int], float]


def peer_timer(step: Callable[[], None]) -> Timer:
    def timer(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        return time.perf_counter() - start

    return timer


def product_timer(command: Path, shape: Shape, **options: object) -> Timer:
    """Includes the start and the final report, which the peers are spared."""
    settings = {"exponent": EXPONENT, "eta": ETA, "replicas": 1, "threads": 1} | options
    run = partial(product.run, command, "simulate", **vars(shape), **settings)
    return lambda steps: run(steps=steps).seconds


def race(timers: dict[str, Timer], seconds: float = 0.5, rounds: int = 7) -> dict[str, float]:
    """Median seconds a step. The entrants take turns, so a busy machine slows them alike."""
    counts = {}
    for name, timer in timers.items():
        timer(1)
        fixed = timer(1)
        each = max(timer(5) - fixed, fixed / 100) / 4
        counts[name] = max(2, round(max(seconds, 30 * (fixed - each)) / each))
    laps = [
        {name: timer(counts[name]) / counts[name] for name, timer in timers.items()}
        for _ in range(rounds)
    ]
    return {name: statistics.median(times[name] for times in laps) for name in timers}


def compare_with_peers(command: Path, shapes: list[Shape], precision: str) -> None:
    print(f"\nOne step in {precision}, one thread\n")
    print("| d, P, k, B | NumPy | PyTorch | direct | default | direct gain | default gain |")
    print("|---|---|---|---|---|---|---|")
    direct_gains = []
    for shape in shapes:
        ours = partial(product_timer, command, shape, precision=precision)
        times = race(
            {
                "numpy": peer_timer(numpy_step(shape, precision)),
                "torch": peer_timer(torch_step(shape, precision)),
                "direct": ours(engine="direct"),
                "default": ours(),
            }
        )
        peer = min(times["numpy"], times["torch"])
        direct_gains.append(peer / times["direct"])
        cells = " | ".join(f"{1e3 * seconds:.3g} ms" for seconds in times.values())
        print(f"| {shape} | {cells} | {direct_gains[-1]:.2f}× | {peer / times['default']:.4g}× |")
    print(f"\nDirect engine, geometric mean: {statistics.geometric_mean(direct_gains):.2f}×")


def measure_scaling(command: Path) -> None:
    print("\nScaling\n")
    gentle = partial(product_timer, command, eta=1e-5)  # noise grows with d, and could blow up
    times = race({str(d): gentle(Shape(d, 16, 16, 1024)) for d in (10**4, 10**9)})
    small, large = times.values()
    print(f"- A step at d = 10⁹ takes {large / small:.2f} of its time at d = 10⁴.")
    cases: list[tuple[str, Shape, dict[str, object]]] = [
        ("16 replicas", SHAPES[1], {"replicas": 16}),
        ("one direct replica", SHAPES[2], {"engine": "direct"}),
    ]
    for label, shape, options in cases:
        timers = {str(n): product_timer(command, shape, threads=n, **options) for n in (1, 2)}
        one, two = race(timers, seconds=1.5).values()
        print(f"- Two threads on {label} ({shape}): {one / two:.2f}×.")
