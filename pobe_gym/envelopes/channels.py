"""The empirical envelope where several channels share no signal (the paper's section 4)."""

import numpy as np

from pobe_gym.arrays import Floats
from pobe_gym.envelopes.programs import WorstCaseProgram
from pobe_gym.errors import UnfitGameError
from pobe_gym.games import Game
from pobe_gym.solvers.hull import nearest_mix, nearest_mixes
from pobe_gym.solvers.rank import row_basis


def separate_channel_values(game: Game, frequencies: Floats) -> Floats:
    """r*_E at each row of frequencies (M, S), in rewards rescaled to [0, 1].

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
    shares = frequencies @ owns.T @ owns
    patterns, pattern_of = np.unique(shares > 0, axis=0, return_inverse=True)
    values = np.empty(len(frequencies))
    for number, heard in enumerate(patterns):
        rows = pattern_of.ravel() == number
        if heard.any():
            mixes = _explanations(laws[heard], frequencies[rows][:, heard], shares[rows][:, heard])
        else:
            mixes = np.full((rows.sum(), game.n_outcomes), 1 / game.n_outcomes)
        basis = row_basis(laws * heard[:, None])
        values[rows] = WorstCaseProgram(game.unit_rewards, basis).values(mixes)
    return values


def _explanations(laws: Floats, frequencies: Floats, shares: Floats) -> Floats:
    """For each row, a q that minimises ‖shares · (laws @ q) − frequencies‖."""
    # An exact fit is found without the shares, where a tiny share cannot drown its channel.
    conditional = frequencies / shares
    mixes = nearest_mixes(laws, conditional)
    for row in (np.abs(mixes @ laws.T - conditional).max(axis=1) > 1e-9).nonzero()[0]:
        mixes[row] = nearest_mix(laws * shares[row, :, None], frequencies[row])
    return mixes
