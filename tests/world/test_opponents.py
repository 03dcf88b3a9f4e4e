import numpy as np
import pytest

from pobe_gym import Game, InputError, PartialMonitoringEnv, load_game, make_opponent


def outcomes(opponent, count, game="routing", seed=0, actions=None):
    env = PartialMonitoringEnv(game, opponent)
    env.reset(seed=seed)
    return [env.step(action)[4]["outcome"] for action in actions or [0] * count]


def test_stationary_follows_q():
    played = outcomes("stationary(q=[0.1, 0, 0.9])", 20_000)
    assert 1 not in played
    assert np.mean(np.equal(played, 0)) == pytest.approx(0.1, abs=0.01)


def test_stationary_draws_q_uniformly():
    opponent = make_opponent("stationary", load_game("routing"))
    q = opponent.draw_mixes(np.random.default_rng(0).random((20_000, 3)))[:, 0]
    assert (q > 0.5).mean(axis=0) == pytest.approx([0.25] * 3, abs=0.015)


def test_switching_phases():
    assert outcomes("switching(period=2)", 32) == [0] * 2 + [1] * 4 + [2] * 8 + [0] * 16 + [1] * 2
    steady = "switching(strategies=[[0, 0, 1], [1, 0, 0]], period=2, growth=1)"
    assert outcomes(steady, 6) == [2, 2, 0, 0, 2, 2]


def test_coin_flip_knows_routing_by_its_numbers():
    routing = load_game("routing")
    unnamed = Game(routing.rewards, routing.signals)
    seen = [frozenset(outcomes("coin_flip", 40, unnamed, seed)) for seed in range(300)]
    assert set(seen) == {frozenset({1}), frozenset({0, 2})}
    assert seen.count(frozenset({1})) / 300 == pytest.approx(1 / 3, abs=0.08)
    elsewhere = {tuple(set(outcomes("coin_flip", 9, "probe_routing", seed))) for seed in range(30)}
    assert elsewhere == {(0,), (1,), (2,)}


def test_reactive_punishes_the_window_and_breaks_ties_low():
    rng = np.random.default_rng(0)
    tenths = rng.integers(10, size=(4, 5))
    actions = rng.integers(4, size=500).tolist()
    expected = [tenths[actions[max(0, t - 3) : t]].sum(axis=0).argmin() for t in range(500)]
    game = Game(tenths / 10, np.ones((4, 5, 1)))
    assert outcomes("reactive(window=3)", 500, game, actions=actions) == expected


@pytest.mark.parametrize("spec", ["stationary", "switching(period=3, growth=1.5)", "coin_flip"])
def test_blocks_do_not_change_the_outcomes(spec):
    game, played = load_game("routing"), []
    for sizes in ([600], [1, 2, 97, 500]):
        opponent = make_opponent(spec, game)
        opponent.reset(game, np.random.default_rng(3))
        played.append(np.concatenate([opponent.outcomes(size) for size in sizes]).tolist())
    assert played[0] == played[1]


def test_replay_takes_names_or_indices():
    assert outcomes("replay(outcomes=['link 3 up', 0, ' LINK 2 up'])", 3) == [2, 0, 1]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("stationary(q=[0.5, 0.5])", "q must have 3 entries"),
        ("stationary(q=[0.3, 0.3, 0.3])", "q must sum to 1"),
        ("stationary(p=1)", "unknown argument 'p'; valid: q"),
        ("switching(period=0)", "period must be at least 1"),
        ("switching(strategies=[])", "at least one mix"),
        ("coin_flip(probabilities=[1])", "probabilities must have 2 entries"),
        ("reactive(window=1e12)", "window must be at most"),
        ("replay", "either outcomes or path"),
        ("replay(outcomes=[0, 3])", "row 2 .*unknown outcome 3"),
        ("replay(path='absent.txt')", "absent.txt: cannot read"),
        ("adaptive", "valid: stationary, .*switching"),
        (object(), "an opponent is a spec"),
    ],
)
def test_bad_opponents_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_opponent(spec, load_game("routing"))
