"""Theory and simulation of Muon on power-law phase retrieval.

Functions take a start and a Training, and return dictionaries of NumPy arrays. Modes count from 0,
and a missing number is NaN. Bad input raises ValueError.
"""

from bbpflow._core import (
    ComputationFailed,
    FrameState,
    RandomStart,
    Schedule,
    SeparatedState,
    Teacher,
    TheoryWarning,
    Training,
    __version__,
    best_constant,
    check,
    control,
    exits,
    flow,
    mean_field,
    simulate,
    spectrum,
    volterra,
)

__all__ = [
    "ComputationFailed",
    "FrameState",
    "RandomStart",
    "Schedule",
    "SeparatedState",
    "Teacher",
    "TheoryWarning",
    "Training",
    "__version__",
    "best_constant",
    "check",
    "control",
    "exits",
    "flow",
    "mean_field",
    "simulate",
    "spectrum",
    "volterra",
]
