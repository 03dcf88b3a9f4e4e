"""Numba for per-round rules: the decorators, a disk cache, and calls that cost little.

Importing this package imports Numba, so `pobe_gym` does so only when a rule is first needed.
"""

from pobe_gym.compiler.bound import NO_POINTER, BoundKernel
from pobe_gym.compiler.decorators import jitable, kernel, routine, subkernel, subroutine, template
from pobe_gym.compiler.waiting import compile_seconds

__all__ = [
    "NO_POINTER",
    "BoundKernel",
    "compile_seconds",
    "jitable",
    "kernel",
    "routine",
    "subkernel",
    "subroutine",
    "template",
]
