"""Muon's step and an MLP's epoch, beside PyTorch as a careful user would write them."""

import csv
import gzip
import io
import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import product
import torch
from contest import Contest, timer
from step_peers import repeated

Sizes = tuple[int, ...]

DATA = Path("/usr/share/datasets/fashion-mnist")
RATE, BETA, DECAY, BATCH = 0.1, 0.9, 2e-4, 256


def resnet_shapes(depth: int) -> list[Sizes]:
    widths = [3, 16] + [width for width in (16, 32, 64) for _ in range(depth // 3)]
    return [(widths[i + 1], widths[i], 3, 3) for i in range(depth - 1)] + [(10, 64)]


NETWORKS: dict[str, list[Sizes]] = {
    "ResNet-32": resnet_shapes(32),
    "MLP": [(128, 784), (128, 128), (10, 128)],
    "Four layers of 10⁶": [(1024, 1024), (512, 2048), (3000, 300), (1000, 512)],
}


def newton_schulz(update: torch.Tensor) -> torch.Tensor:
    x = update.flatten(1)
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / x.norm()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(
            x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
        )
    return (x.T if tall else x).view_as(update)


class PlainPromo:
    def __init__(self, weights: list[torch.Tensor]) -> None:
        self.weights = weights
        self.averages: list[torch.Tensor] = []

    def step(self, gradients: list[torch.Tensor], orthogonalize: bool) -> None:
        with torch.no_grad():
            gradients = [
                g.add(w, alpha=DECAY) for g, w in zip(gradients, self.weights, strict=True)
            ]
            self.averages = self.averages or [gradient.clone() for gradient in gradients]
            for weights, average, gradient in zip(
                self.weights, self.averages, gradients, strict=True
            ):
                update = gradient.lerp(average.lerp_(gradient, 1 - BETA), BETA)
                if orthogonalize and update.ndim > 1:
                    update = newton_schulz(update)
                weights.add_(update, alpha=-RATE)


def flat(tensors: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def muon_step(command: Path, name: str, file: Path) -> Contest:
    """Before the race, SGD, Muon and ProMO must match the peer's weights at each of six steps."""
    shapes = NETWORKS[name]
    torch.manual_seed(1)
    start, *gradients = ([torch.randn(shape) for shape in shapes] for _ in range(3))
    flat([*start, *gradients[0], *gradients[1]]).numpy().tofile(file)

    def ours(schedule: str, steps: int) -> float:
        sizes = ["x".join(map(str, shape)) for shape in shapes]
        return product.numbers(command, "optimizer", file, schedule, steps, *sizes)[0]

    large = flat(start).numel() > 10**6
    for schedule, picked in {"0": [0, 0], "1": [1, 1], "alternating": [0, 1]}.items():
        peer = PlainPromo([weights.clone() for weights in start])
        for step in range(0 if large else 6):
            peer.step(gradients[step % 2], picked[step % 2] == 1)
            ours(schedule, step + 1)
            found = np.fromfile(f"{file}.out", np.float32)
            assert np.abs(found - flat(peer.weights).numpy()).max() < 1e-5
    steps = 3 if large else 100
    peers = {"PyTorch": timer(repeated(lambda: peer.step(gradients[0], True), steps))}
    return Contest("`Muon::step`", f"{name}; {steps} steps", partial(ours, "1", steps), None, peers)


def muon_steps(command: Path) -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as folder:
        for name in NETWORKS:
            yield muon_step(command, name, Path(folder, "tensors"))


def long_tailed_images() -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, head: int) -> torch.Tensor:
        return torch.frombuffer(
            bytearray(gzip.decompress((DATA / name).read_bytes())), dtype=torch.uint8
        )[head:]

    images = read("train-images-idx3-ubyte.gz", 16).view(-1, 784)
    labels = read("train-labels-idx1-ubyte.gz", 8).long()
    counts = [math.floor(5000 * 100 ** (-label / 9) + 1e-9) for label in range(10)]
    kept = torch.cat([(labels == label).nonzero()[:n, 0] for label, n in enumerate(counts)])
    pixels = images[kept].float()
    return (pixels - pixels.mean()) / pixels.std(), labels[kept]


def torch_epoch(
    images: torch.Tensor, labels: torch.Tensor, width: int, muon: bool
) -> Callable[[], None]:
    """The data is already normalised and in memory, with no DataLoader."""
    nn = torch.nn
    network = nn.Sequential(
        nn.Linear(784, width),
        nn.ReLU(inplace=True),
        nn.Linear(width, width),
        nn.ReLU(inplace=True),
        nn.Linear(width, 10),
    )
    optimizer = PlainPromo(list(network.parameters()))

    def epoch() -> None:
        for batch in torch.randperm(len(labels)).split(BATCH):
            loss = nn.functional.cross_entropy(
                network(images.index_select(0, batch)), labels[batch]
            )
            optimizer.step(list(torch.autograd.grad(loss, optimizer.weights)), muon)

    return epoch


def training_seconds(native: product.Command, count: int) -> float:
    return count * float(next(csv.DictReader(io.StringIO(native.run().text)))["epoch_seconds"])


def epochs(command: Path) -> Iterator[Contest]:
    """Both sides time the epochs alone."""
    images, labels = long_tailed_images()
    for width, optimizer, count in [
        (32, "sgd", 20),
        (128, "sgd", 10),
        (128, "muon", 5),
        (640, "sgd", 2),
    ]:
        options = {"optimizer": optimizer, "hidden": f"{width},{width}", "epochs": count}
        native = product.Command(command, "longtail", **options, replicas=1, hessians=0)
        peer = repeated(torch_epoch(images, labels, width, optimizer == "muon"), count)
        yield Contest(
            f"`longtail`, {optimizer}",
            f"Width {width}; {count} epochs",
            partial(training_seconds, native, count),
            None,
            {"PyTorch": timer(peer)},
        )
