"""The training that every step benchmark times."""

from dataclasses import dataclass

EXPONENT = 0.5
ETA = 0.01


@dataclass(frozen=True)
class Shape:
    dim: int
    width: int
    modes: int
    batch: int

    def __str__(self) -> str:
        return f"{self.dim}, {self.width}, {self.modes}, {self.batch}"
