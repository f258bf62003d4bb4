"""The time of a step on a GPU, with replicas batched, beside PyTorch on the same GPU."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import product
import torch
from shape import ETA, EXPONENT, Shape

REPLICAS = {
    Shape(72, 36, 6, 288): 1024,
    Shape(1024, 64, 16, 2048): 256,
    Shape(1024, 512, 16, 2048): 32,
    Shape(16384, 16, 16, 1024): 64,
}

# Takes a number of steps, and returns the seconds that they took.
Timer = Callable[[int], float]
Work = Callable[[], None]


def graphed(work: Work) -> Work:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()  # libraries must set themselves up before a capture
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Work = graph.replay
    return replay


def batched_step(
    shape: Shape, replicas: int, precision: str, device: str, speed_up: Callable[[Work], Work]
) -> Work:
    """eigh waits for the host, so it stands between the two halves that can be sped up."""
    kind = {"dtype": {"double": torch.float64, "float": torch.float32}[precision], "device": device}
    weights = torch.randn(replicas, shape.dim, shape.width, **kind) / shape.dim**0.5
    strengths = 1 / torch.arange(1, shape.modes + 1, **kind)
    inputs = torch.empty(replicas, shape.batch, shape.dim, **kind)
    gradient = torch.zeros_like(weights)
    gram = torch.zeros(replicas, shape.width, shape.width, **kind)
    squares, vectors = torch.ones(replicas, shape.width, **kind), torch.zeros_like(gram)

    def differentiate() -> None:
        hidden = inputs.normal_() @ weights
        targets = (inputs[..., : shape.modes].square() * strengths).sum(-1)
        residuals = hidden.square().mean(-1) - targets
        hidden *= 2 / (shape.width * shape.batch) * residuals[..., None]
        torch.bmm(inputs.mT, hidden, out=gradient)
        torch.bmm(gradient.mT, gradient, out=gram)

    def update() -> None:
        gains = squares.abs() ** ((EXPONENT - 1) / 2)
        weights.baddbmm_(gradient, (vectors * gains[:, None]) @ vectors.mT, alpha=-ETA)

    first_half, second_half = speed_up(differentiate), speed_up(update)

    def step() -> None:
        first_half()
        torch.linalg.eigh(gram, out=(squares, vectors))
        second_half()

    return step


def peer_timer(step: Work, device: str) -> Timer:
    def timer(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            step()
        getattr(torch, device).synchronize()
        return time.perf_counter() - start

    return timer


def product_timer(command: Path, shape: Shape, **options: object) -> Timer:
    settings = vars(shape) | {"exponent": EXPONENT, "eta": ETA} | options
    return lambda steps: product.Command(command, "simulate", **settings, steps=steps).run().seconds


def seconds_a_step(timer: Timer) -> float:
    """From differences of run times, so that starting the GPU counts for no one."""
    timer(1)
    steps = 2
    while (spent := statistics.median(timer(1 + steps) - timer(1) for _ in range(3))) < 1:
        steps *= 8 if spent < 0.25 else 4
    return spent / steps


def compare(command: Path, precision: str, device: str) -> None:
    print(f"\nOne step of all replicas in {precision}\n")
    print("| d, P, k, B | replicas | PyTorch | direct | reduced | direct gain | reduced gain |")
    print("|---|---|---|---|---|---|---|")
    gains = []
    for shape, many in REPLICAS.items():
        replicas = many if device == "cuda" else 2
        torch.compiler.reset()
        peer = min(
            seconds_a_step(
                peer_timer(batched_step(shape, replicas, precision, device, way), device)
            )
            for way in ([graphed, torch.compile] if device == "cuda" else [torch.compile])
        )
        torch.cuda.empty_cache()
        options = {"replicas": replicas, "precision": precision, "device": device, "threads": 0}
        direct, reduced = (
            seconds_a_step(product_timer(command, shape, engine=engine, **options))
            for engine in ("direct", "reduced")
        )
        gains.append(peer / direct)
        cells = " | ".join(f"{1e3 * seconds:.3g} ms" for seconds in (peer, direct, reduced))
        print(f"| {shape} | {replicas} | {cells} | {gains[-1]:.2f}× | {peer / reduced:.4g}× |")
    print(f"\nDirect engine, geometric mean: {statistics.geometric_mean(gains):.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the bbpflow executable")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    parser.add_argument("--precision", choices=["double", "float"], action="append")
    arguments = parser.parse_args()
    name = torch.cuda.get_device_name() if arguments.device == "cuda" else "The CPU"
    print(f"{name}; PyTorch {torch.__version__}")
    for precision in arguments.precision or ["double", "float"]:
        compare(arguments.command, precision, arguments.device)


if __name__ == "__main__":
    main()
