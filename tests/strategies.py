"""Hypothesis strategies for awkward games and points."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pobe_gym import Game

WEIGHTS = [0, 0, 1, 1, 2, 3]
RARE = [1e-9, 1e-7, 1e-4]


def _normalised(weights):
    weights = np.array(weights, dtype=float)
    weights[..., 0] += weights.max(axis=-1) < 1
    return weights / weights.sum(axis=-1, keepdims=True)


def mixes(*shape, weights=WEIGHTS):
    """Probability vectors along the last axis, often on faces and vertices."""
    return arrays(float, shape, elements=st.sampled_from(weights), fill=st.nothing()).map(
        _normalised
    )


@st.composite
def games(draw, *, strained=True, largest=5):
    """Games with ties, twins, shared channels and unused signals.

    `strained` adds tiny probabilities, nearly dependent columns, and extreme scales.
    """
    actions, outcomes, signals = (draw(st.integers(1, size)) for size in (largest, largest, 4))
    entries = st.integers(0, draw(st.sampled_from([0, 1, 3, 3, 1000, 1000])))
    rewards = draw(arrays(float, (actions, outcomes), elements=entries, fill=st.nothing()))
    rare = RARE if strained and draw(st.booleans()) else []
    channels = draw(mixes(draw(st.integers(1, actions)), outcomes, signals, weights=WEIGHTS + rare))
    laws = channels[np.arange(actions) % len(channels)]
    if draw(st.booleans()):
        rewards[-1] = rewards[0]
    if outcomes > 1 and draw(st.booleans()):
        nudge = draw(st.sampled_from([0, 1e-12, 1e-9, 1e-8, 1e-6, 1e-3] if strained else [0]))
        blend = (laws[:, 0] + laws[:, draw(st.integers(0, outcomes - 2))]) / 2
        laws[:, -1] = (1 - nudge) * blend + nudge * laws[:, -1]
        if draw(st.booleans()):
            rewards[:, -1] = rewards[:, 0]
    if strained:
        scale, shift = draw(st.sampled_from([(1, 0), (1, 0), (1e-6, 0), (1e6, 0), (1, 1e6)]))
        rewards = scale * rewards + shift
    return Game(rewards, laws)
