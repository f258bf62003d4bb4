"""One row of the table: a job through each interface of bbpflow, beside its peers."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import product

# Does the job once, and returns the seconds that it took.
Timer = Callable[[], float]

HEADER = (
    "| Job | Size | C++ | Command | Python | Best peer | Gain | Over floor |\n"
    "|---|---|---|---|---|---|---|---|"
)


def timed(call: Callable[[], object]) -> float:
    begin = time.perf_counter()
    call()
    return time.perf_counter() - begin


def timer(call: Callable[..., object], /, *arguments: object, **options: object) -> Timer:
    return partial(timed, partial(call, *arguments, **options))


def shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


@dataclass
class Contest:
    job: str
    size: str
    # A command, which times the library inside it; or a C++ program that times itself.
    native: product.Command | Timer
    python: Timer | None = None
    peers: Mapping[str, Timer] = field(default_factory=dict)
    floor: float | None = None

    def lap(self, peers: Mapping[str, Timer]) -> dict[str, float]:
        if isinstance(self.native, product.Command):
            outcome = self.native.run()
            times = {"C++": outcome.seconds, "command": outcome.wall_seconds}
        else:
            times = {"C++": self.native()}
        others = {"Python": self.python, **peers}
        return times | {name: entrant() for name, entrant in others.items() if entrant}

    def row(self) -> str:
        """The entrants take turns, so a busy machine slows them alike. Each time is a median."""
        first = self.lap(self.peers)
        fastest = min((first[name] for name in self.peers), default=0)
        peers = {name: peer for name, peer in self.peers.items() if first[name] < 2 * fastest}
        rounds = min(15, round(3 / sum(first.values())))
        laps = [first] + [self.lap(peers) for _ in range(max(2, rounds) if fastest < 5 else 0)]
        times = {name: statistics.median(lap[name] for lap in laps) for name in laps[-1]}
        best = min(peers, key=times.__getitem__, default=None)
        gain = times[best] / times["C++"] if best else 0
        cells = [
            *(shown(times.get(name)) for name in ("C++", "command", "Python")),
            f"{best} {shown(times[best])}" if best else "",
            f"{gain:.{1 if gain < 10 else 0}f}×" if best else "",
            f"{times['C++'] / self.floor:.2f}" if self.floor else "",
        ]
        return f"| {self.job} | {self.size} | {' | '.join(cells)} |"
