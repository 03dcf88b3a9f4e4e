"""The empirical envelope where several channels share no signal (the paper's section 4)."""

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.envelopes import exact
from pobe_gym.envelopes.precision import blind, needs_fractions, values_in_floats
from pobe_gym.errors import UnfitGameError
from pobe_gym.games import Game
from pobe_gym.geometry.span import Span
from pobe_gym.solvers.hull import nearest_mix, nearest_mixes


def separate_channel_values(game: Game, frequencies: Floats) -> Floats:
    """r*_E at each row of frequencies (M, S).

    Each channel that was heard must show its own normalised frequencies. Where no q does
    that, the channels keep their shares and the nearest feasible frequencies are taken.
    """
    owns = game.channels.any(axis=2)
    shared = (owns.sum(axis=0) > 1).nonzero()[0]
    if len(shared):
        raise UnfitGameError(
            f"the empirical envelope is not a linear program here: the signal "
            f"{game.signal_names[shared[0]]!r} comes from actions with different signal laws. "
            "Use game.with_tagged_signals(), which tags each signal by its action"
        )
    laws = game.channels.sum(axis=0)
    shares = frequencies @ owns.T
    patterns, pattern_of = np.unique(shares > 0, axis=0, return_inverse=True)
    values = np.full(len(frequencies), np.nan)
    for number, heard in enumerate(patterns):
        rows = np.flatnonzero(pattern_of.ravel() == number)
        if not heard.any():
            values[rows] = blind(game).value
            continue
        span, signals = game.span if heard.all() else Span(game.channels[heard]), heard @ owns
        if not needs_fractions(game, span):
            weights = (shares[rows] @ owns)[:, signals]
            mixes = _explanations(laws[signals], frequencies[rows][:, signals], weights)
            values[rows] = values_in_floats(game, span, mixes)
        if len(doubtful := rows[np.isnan(values[rows])]):
            values[doubtful] = exact.separate_channels(game, span, frequencies[doubtful])
    return values


def _explanations(laws: Floats, frequencies: Floats, shares: Floats) -> Floats:
    """For each row, a q that minimises ‖shares · (laws @ q) − frequencies‖."""
    # An exact fit is found without the shares, where a tiny share cannot drown its channel.
    conditional = frequencies / shares
    mixes = nearest_mixes(laws, conditional)
    for row in (np.abs(mixes @ laws.T - conditional).max(axis=1) > 1e-9).nonzero()[0]:
        mixes[row] = nearest_mix(laws * shares[row, :, None], frequencies[row])
    return mixes
