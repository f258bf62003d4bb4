from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array: TypeAlias = NDArray[np.float64]
_Path: TypeAlias = str | PathLike[str]
_Start: TypeAlias = FrameState | RandomStart | SeparatedState
_Matrix: TypeAlias = Literal["weight", "gradient", "hessian"]

__version__: str

class ComputationFailed(RuntimeError): ...
class TheoryWarning(UserWarning): ...

class Teacher:
    def __init__(self, strengths: ArrayLike) -> None: ...
    @staticmethod
    def power_law(modes: int, gamma: float) -> Teacher: ...
    @property
    def strengths(self) -> _Array: ...

class FrameState:
    @staticmethod
    def from_weights(
        teacher: Teacher, weights: ArrayLike, directions: ArrayLike | None = None
    ) -> FrameState: ...
    @staticmethod
    def read(path: _Path) -> FrameState: ...
    @property
    def teacher(self) -> Teacher: ...
    @property
    def dim(self) -> int: ...
    @property
    def factor(self) -> _Array: ...
    def risk(self) -> float: ...
    def overlaps(self) -> _Array: ...
    def gradient(self) -> _Array: ...
    def gram(self) -> _Array: ...
    def alignment(self) -> _Array: ...
    def capture(self) -> _Array: ...

class RandomStart:
    def __init__(self, teacher: Teacher, dim: int, width: int, scale: float = 1.0) -> None: ...
    def draw(self, seed: int = 1, replica: int = 0) -> FrameState: ...

class SeparatedState:
    @staticmethod
    def start(teacher: Teacher, dim: int, width: int, scale: float = 1.0) -> SeparatedState: ...
    @staticmethod
    def near_teacher(teacher: Teacher, dim: int, mode_scales: ArrayLike) -> SeparatedState: ...
    def frame(self) -> FrameState: ...

class Schedule:
    def __init__(
        self, times: ArrayLike, exponents: ArrayLike = ..., etas: ArrayLike = ...
    ) -> None: ...
    @staticmethod
    def read(path: _Path) -> Schedule: ...
    @property
    def times(self) -> _Array: ...
    @property
    def exponents(self) -> _Array: ...
    @property
    def etas(self) -> _Array: ...

class Training:
    def __init__(
        self,
        *,
        exponent: float | None = None,
        eta: float | None = None,
        schedule: Schedule | None = None,
        eps: float | None = None,
        batch: int = ...,
        momentum: float = 0.0,
        nesterov: bool = False,
        weight_decay: float = 0.0,
        newton_schulz: int | None = None,
        promo: Literal["sine", "linear", "phased", "exponential", "alternating"]
        | float
        | None = None,
        promo_steps: int = 0,
        sam_radius: float = 0.0,
        dataset_size: int | None = None,
        replicas: int = ...,
        seed: int = ...,
        engine: Literal["auto", "direct", "reduced"] = "auto",
        single_precision: bool = False,
        cuda: bool = False,
        threads: int = 0,
    ) -> None: ...

@type_check_only
class _Curve(TypedDict):
    t: _Array
    risk: _Array
    states: list[FrameState]

@type_check_only
class _Validity(TypedDict):
    validity: dict[str, float]
    caveat: str

@type_check_only
class _Flow(_Curve):
    overlaps: _Array
    eps: float

@type_check_only
class _Simulation(_Curve):
    step: _Array
    risk_se: _Array
    overlaps: _Array
    overlaps_se: _Array

@type_check_only
class _MeanField(_Curve, _Validity):
    step: _Array
    overlaps: _Array

@type_check_only
class _Volterra(_Curve, _Validity):
    step: _Array
    tau: _Array
    error: _Array

@type_check_only
class _Constant(_Validity):
    exponent: float
    eta: float
    steps: float
    risk: float

@type_check_only
class _Control(TypedDict):
    schedule: Schedule
    cost: float
    risk: float
    fixed_exponent: float
    fixed_risk: float
    gain: float
    simulated_gain: float
    simulated_gain_se: float
    caveat: str

@type_check_only
class _Spectrum(TypedDict):
    edges: _Array
    threshold: float
    margins: _Array
    values: _Array
    residues: _Array
    modes: NDArray[np.int64]
    teacher_mass: _Array
    eigenvalues: _Array
    grid: _Array
    density: _Array
    caveat: str
    probes: list[_Spectrum]

@type_check_only
class _ExitSide(TypedDict):
    exit: _Array
    exit_se: _Array
    capture: _Array
    replicas: _Array
    t: _Array
    threshold: _Array
    branches: _Array

@type_check_only
class _Exits(TypedDict):
    theory: _ExitSide | None
    simulation: _ExitSide | None
    ratio: _Array
    ratio_se: _Array

@type_check_only
class _Check(TypedDict):
    format: str
    format_version: int
    verdict: str
    links: dict[str, str]
    rows: list[dict[str, str | float | None]]

def flow(
    start: _Start,
    times: ArrayLike,
    training: Training = ...,
    *,
    keep_states: bool = False,
    tolerance: float = ...,
) -> _Flow: ...
def simulate(
    start: _Start, steps: ArrayLike, training: Training = ..., *, keep_states: bool = False
) -> _Simulation: ...
def mean_field(
    start: _Start, steps: ArrayLike, training: Training = ..., *, keep_states: bool = False
) -> _MeanField: ...
def volterra(
    start: _Start,
    steps: ArrayLike,
    training: Training = ...,
    *,
    keep_states: bool = False,
    tolerance: float = ...,
) -> _Volterra: ...
def best_constant(
    start: _Start,
    training: Training = ...,
    *,
    steps: float | None = None,
    target_risk: float | None = None,
    exponent: float | None = None,
    eta: float | None = None,
) -> _Constant: ...
def control(
    start: _Start,
    steps: int,
    training: Training = ...,
    *,
    rule: str = "optimal",
    log_risk: float = ...,
    margins: Mapping[str, float] = ...,
    contacts: Mapping[str, float] = ...,
    local_weight: float = ...,
    beta: float = ...,
    confirm: bool = False,
) -> _Control: ...
def spectrum(
    state: FrameState,
    matrix: _Matrix = "weight",
    *,
    samples: int = 0,
    probes: int = 0,
    seed: int = 1,
) -> _Spectrum: ...
def exits(
    start: _Start,
    times: ArrayLike,
    training: Training = ...,
    *,
    matrix: _Matrix = "weight",
    simulate: bool = True,
    samples: int = 0,
    out: _Path | None = None,
    overwrite: bool = False,
) -> _Exits: ...
def check(
    start: _Start,
    steps: int,
    training: Training = ...,
    *,
    links: Sequence[str] | None = None,
    out: _Path | None = None,
    overwrite: bool = False,
) -> _Check: ...
