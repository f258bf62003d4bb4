"""Muon's step and an MLP's epoch, beside PyTorch as a careful user would write them."""

import csv
import gzip
import io
import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import product
import torch
from steps import Timer, peer_timer, race

Sizes = tuple[int, ...]

DATA = Path("/usr/share/datasets/fashion-mnist")
RATE, BETA, DECAY, BATCH = 0.1, 0.9, 2e-4, 256


def resnet_shapes(depth: int) -> list[Sizes]:
    widths = [3, 16] + [width for width in (16, 32, 64) for _ in range(depth // 3)]
    return [(widths[i + 1], widths[i], 3, 3) for i in range(depth - 1)] + [(10, 64)]


NETWORKS: dict[str, list[Sizes]] = {
    "ResNet-32": resnet_shapes(32),
    "MLP": [(128, 784), (128, 128), (10, 128)],
    "Four wide layers": [(1024, 1024), (512, 2048), (3000, 300), (1000, 512)],
}


def newton_schulz(update: torch.Tensor) -> torch.Tensor:
    x = update.flatten(1)
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / x.norm()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).view_as(update)


class PlainPromo:
    def __init__(self, weights: list[torch.Tensor]) -> None:
        self.weights = weights
        self.averages: list[torch.Tensor] = []

    def step(self, gradients: list[torch.Tensor], orthogonalize: bool) -> None:
        with torch.no_grad():
            gradients = [g.add(w, alpha=DECAY) for g, w in zip(gradients, self.weights, strict=True)]
            self.averages = self.averages or [gradient.clone() for gradient in gradients]
            for weights, average, gradient in zip(self.weights, self.averages, gradients, strict=True):
                update = gradient.lerp(average.lerp_(gradient, 1 - BETA), BETA)
                if orthogonalize and update.ndim > 1:
                    update = newton_schulz(update)
                weights.add_(update, alpha=-RATE)


def flat(tensors: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def compare_step(command: Path, shapes: list[Sizes], file: Path) -> str:
    torch.manual_seed(1)
    start, *gradients = ([torch.randn(shape) for shape in shapes] for _ in range(3))
    flat([*start, *gradients[0], *gradients[1]]).numpy().tofile(file)

    def ours(steps: int, schedule: str = "1") -> float:
        words = [file, schedule, str(steps), *("x".join(map(str, shape)) for shape in shapes)]
        return float(subprocess.check_output([command.with_name("benchmark-optimizer"), *words]))

    gap = 0.0
    for schedule, picked in {"0": [0, 0], "1": [1, 1], "alternating": [0, 1]}.items():
        peer = PlainPromo([weights.clone() for weights in start])
        for step in range(6):
            peer.step(gradients[step % 2], picked[step % 2] == 1)
            ours(step + 1, schedule)
            found = np.fromfile(f"{file}.out", np.float32)
            gap = max(gap, np.abs(found - flat(peer.weights).numpy()).max())
    theirs, mine = race({"peer": peer_timer(lambda: peer.step(gradients[0], True)), "ours": ours}).values()
    return f"{1e3 * theirs:.3g} ms | {1e3 * mine:.3g} ms | {theirs / mine:.2f}× | {gap:.1g}"


def compare_muon_steps(command: Path) -> None:
    print("\nOne Muon step in float, one thread\n")
    print("| Layers | PyTorch | bbpflow | Gain | Largest difference in weights |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, shapes in NETWORKS.items():
            print(f"| {name} | {compare_step(command, shapes, Path(folder, 'tensors'))} |")


def long_tailed_images() -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, head: int) -> torch.Tensor:
        return torch.frombuffer(bytearray(gzip.decompress((DATA / name).read_bytes())), dtype=torch.uint8)[head:]

    images = read("train-images-idx3-ubyte.gz", 16).view(-1, 784)
    labels = read("train-labels-idx1-ubyte.gz", 8).long()
    counts = [math.floor(5000 * 100 ** (-label / 9) + 1e-9) for label in range(10)]
    kept = torch.cat([(labels == label).nonzero()[:n, 0] for label, n in enumerate(counts)])
    pixels = images[kept].float()
    return (pixels - pixels.mean()) / pixels.std(), labels[kept]


def torch_epoch(images: torch.Tensor, labels: torch.Tensor, width: int, muon: bool) -> Callable[[], None]:
    """The data is already normalised and in memory, with no DataLoader."""
    nn = torch.nn
    network = nn.Sequential(
        nn.Linear(784, width), nn.ReLU(inplace=True), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, 10)
    )
    optimizer = PlainPromo(list(network.parameters()))

    def epoch() -> None:
        for batch in torch.randperm(len(labels)).split(BATCH):
            loss = nn.functional.cross_entropy(network(images.index_select(0, batch)), labels[batch])
            optimizer.step(list(torch.autograd.grad(loss, optimizer.weights)), muon)

    return epoch


def epoch_timer(command: Path, width: int, optimizer: str) -> Timer:
    def timer(epochs: int) -> float:
        options = {"optimizer": optimizer, "hidden": f"{width},{width}", "replicas": 1, "hessians": 0}
        _, table = product.launch(command, "longtail", options | {"epochs": epochs})
        return epochs * float(next(csv.DictReader(io.StringIO(table)))["epoch_seconds"])

    return timer


def compare_epochs(command: Path) -> None:
    print("\nOne epoch of the MLP, one thread\n")
    print("| Width | Optimiser | PyTorch | bbpflow | Gain |\n|---|---|---|---|---|")
    images, labels = long_tailed_images()
    for width, optimizer in [(32, "sgd"), (128, "sgd"), (128, "muon"), (1280, "sgd")]:
        epoch = torch_epoch(images, labels, width, optimizer == "muon")
        timers = {"peer": peer_timer(epoch), "ours": epoch_timer(command, width, optimizer)}
        theirs, mine = race(timers, rounds=3).values()
        print(f"| {width} | {optimizer} | {theirs:.3g} s | {mine:.3g} s | {theirs / mine:.2f}× |")
