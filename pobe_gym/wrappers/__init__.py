"""Gymnasium wrappers."""

from pobe_gym.wrappers.adversaries import (
    CoinFlipAdversary,
    ReactiveAdversary,
    ReplayAdversary,
    StationaryAdversary,
    SwitchingAdversary,
)

__all__ = [
    "CoinFlipAdversary",
    "ReactiveAdversary",
    "ReplayAdversary",
    "StationaryAdversary",
    "SwitchingAdversary",
]
