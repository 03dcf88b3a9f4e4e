"""Run with --hypothesis-profile=long for 5,000 games a property."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from pobe_gym import Game, classify, envelopes
from pobe_gym.analysis.gap import widest_gap
from strategies import games, mixes

pytestmark = pytest.mark.filterwarnings("ignore::pobe_gym.errors.RankWarning")

# Near the rank tolerance an envelope can move by its whole range within 1e-9, which no solver in
# double precision resolves. Properties that compare two games or points need games clear of it.
CLEAR = games().filter(lambda game: game.rank_warning is None)


def tolerance(game):
    return 1e-6 * game.reward_span + 1e-14 * np.abs(game.rewards).max()


def attainable(data, game, count):
    """Mixes q, and the frequencies that they give under some mixes of actions."""
    q, p = data.draw(mixes(count, game.n_outcomes)), data.draw(mixes(count, game.n_actions))
    return q, np.einsum("na,nb,abs->ns", p, q, game.signals)


@given(games(), st.data())
def test_value_pobe_bayes_are_ordered(game, data):
    q, slack = data.draw(mixes(4, game.n_outcomes)), tolerance(game)
    pobe = envelopes.pobe(game, q)
    assert (envelopes.value(game) <= pobe + slack).all()
    assert (pobe <= envelopes.bayes(game, q) + slack).all()


@given(games(), st.data())
def test_any_frequencies_get_an_envelope_within_range(game, data):
    tagged, slack = game.with_tagged_signals(), tolerance(game)
    for envelope, played in ((envelopes.convex, game), (envelopes.empirical, tagged)):
        heights = envelope(played, data.draw(mixes(4, played.n_signals)))
        assert (envelopes.value(game) - slack <= heights).all()
        assert (heights <= game.rewards.max() + slack).all()


@given(CLEAR, st.data())
def test_the_envelopes_are_convex(game, data):
    q, pi = attainable(data, game, 3)
    weights = data.draw(mixes(3))
    for envelope, points in ((envelopes.pobe, q), (envelopes.convex, pi)):
        assert envelope(game, weights @ points) <= weights @ envelope(game, points) + tolerance(
            game
        )


@given(CLEAR, st.data())
def test_convex_is_below_empirical(game, data):
    tagged = game if len(game.channels) == 1 else game.with_tagged_signals()
    assume(tagged.rank_warning is None)
    _, pi = attainable(data, tagged, 3)
    assert (envelopes.convex(tagged, pi) <= envelopes.empirical(tagged, pi) + tolerance(game)).all()


@given(CLEAR, st.data())
def test_garbling_signals_never_raises_the_pobe(game, data):
    garbled = Game(game.rewards, game.signals @ data.draw(mixes(game.n_signals, 3)))
    assume(garbled.rank_warning is None)
    q = data.draw(mixes(3, game.n_outcomes))
    assert (envelopes.pobe(garbled, q) <= envelopes.pobe(game, q) + tolerance(game)).all()


@given(CLEAR, st.data(), st.sampled_from([(1e-6, 0), (1e6, 0), (1, 1e6), (3, -2)]))
def test_reordering_shifting_and_scaling(game, data, change):
    a, b, s = (list(data.draw(st.permutations(range(size)))) for size in game.signals.shape)
    scale, shift = change
    unit = Game(game.unit_rewards, game.signals)
    twin = Game(scale * unit.rewards[a][:, b] + shift, unit.signals[a][:, b][:, :, s])
    q, pi = attainable(data, game, 2)

    def heights(game, q, pi):
        return np.r_[envelopes.value(game), envelopes.pobe(game, q), envelopes.convex(game, pi)]

    assert (heights(twin, q[:, b], pi[:, s]) - shift) / scale == pytest.approx(
        heights(unit, q, pi), abs=1e-6
    )


@given(games(), st.data())
def test_a_batch_equals_its_points(game, data):
    q, pi = attainable(data, game, 6)
    pi = np.vstack([pi, data.draw(mixes(4, game.n_signals))])
    for envelope, points in ((envelopes.pobe, q), (envelopes.convex, pi)):
        singly = [envelope(game, point) for point in points]
        assert envelope(game, points) == pytest.approx(singly, abs=tolerance(game), rel=0)


@given(games())
def test_the_class_and_the_pobe_agree(game):
    found = classify(game)
    assert found.pareto
    # Measured from one best action's rewards, the POBE hides nothing unless the game is hopeless.
    relative = Game(game.unit_rewards - game.unit_rewards[found.pareto[0]], game.signals)
    assert found.warnings or (found.kind == "hopeless") == (widest_gap(relative) is not None)


def exact_pobe(game, q):
    """The least z over the vertices of {(q', z): Hq' = Hq, q' ≥ 0, Rq' ≤ z}, in fractions."""

    def exact(array):
        return sympy.Matrix([[Fraction(x).limit_denominator(1000) for x in row] for row in array])

    laws, rewards = exact(game.channels.reshape(-1, game.n_outcomes)), exact(game.rewards)
    hidden = sympy.Matrix.hstack(sympy.zeros(game.n_outcomes, 0), *laws.nullspace())
    q = exact(q[:, None])
    # In the variables (y, z), with q' = q + hidden·y, each row reads row·(y, z) + offset ≥ 0.
    rows = sympy.Matrix.vstack(
        hidden.row_join(sympy.zeros(game.n_outcomes, 1)),
        (-rewards * hidden).row_join(sympy.ones(game.n_actions, 1)),
    )
    offsets, heights = q.col_join(-rewards * q), []
    for tight in map(list, itertools.combinations(range(rows.rows), rows.cols)):
        if rows[tight, :].det() != 0:
            vertex = -rows[tight, :].inv() * offsets[tight, :]
            if min(rows * vertex + offsets) >= 0:
                heights.append(vertex[-1])
    return float(min(heights))


@given(games(strained=False, largest=4), st.data())
def test_the_pobe_agrees_with_exact_arithmetic(game, data):
    q = data.draw(mixes(game.n_outcomes))
    assert envelopes.pobe(game, q) == pytest.approx(
        exact_pobe(game, q), abs=1e-9 * game.reward_span
    )
