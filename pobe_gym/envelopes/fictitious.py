"""The fictitious reward: the least that a stage can have earned, given its signals."""

import numpy as np

from pobe_gym.arrays import Floats, Ints
from pobe_gym.envelopes.programs import least_reward
from pobe_gym.games import Game
from pobe_gym.solvers.hull import nearest_mix
from pobe_gym.solvers.linear import solve_once


def fictitious_reward(game: Game, mix: Floats, signal_counts: Ints) -> float:
    """Step 7 of Algorithm 1 for a stage that played `mix` (A,), in rewards rescaled to [0, 1].

    With one channel it is min r(p, q) over the q with Hq = J(π), as printed. With several, q
    must explain π under the mix that was played. Lemma 1's Lipschitz constant is then not
    uniform in p, so in a stage of n rounds each signal's frequency may miss by its
    projection's residual plus √(π_s(1 − π_s)·l/n) + l/n, where l = ln(n + 1).
    """
    rounds = int(signal_counts.sum())
    frequencies = signal_counts / rounds
    rewards = mix @ game.unit_rewards
    laws = np.einsum("a,abs->sb", mix, game.signals)
    nearest = nearest_mix(laws, frequencies)
    if len(game.channels) == 1:
        return float(rewards @ least_reward(rewards, game.visible_basis, nearest))
    rate = np.log(rounds + 1) / rounds
    noise = np.sqrt(frequencies * (1 - frequencies) * rate) + rate
    slack = np.abs(laws @ nearest - frequencies) + noise
    rows = np.append(frequencies - slack, 1.0), np.append(frequencies + slack, 1.0)
    return solve_once(rewards, np.vstack([laws, np.ones(game.n_outcomes)]), rows).value
