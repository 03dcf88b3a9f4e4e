"""Scores, reports and RL on games with stakes or a budget, against sums worked out in pandas."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sb3_contrib import MaskablePPO
from scipy.optimize import linprog

from pobe_agents import compare, evaluate, print_ranking, run, worst_case
from pobe_agents.rl import RegretCallback, Sb3VecEnv
from pobe_agents.rl.global_state import seeded_globals
from pobe_gym import Game, UnfitGameError, wrappers
from pobe_gym.envelopes.regrets import best_constant_total

ENV = "pobe/PartialMonitoring-v0"
PRICED = "loan(gain='0.2 * amount', loss='amount')"
BUDGETED = "loan(gain='0.2 * amount', loss='amount', budget={'lend': 0.25})"
ALWAYS = "fixed(p=[0, 1])"  # It lends whenever it may.


def loans(count, seed=0, risky=0.1):
    rng = np.random.default_rng(seed)
    late = rng.random(count) < risky
    columns = {"amount": rng.integers(100, 9000, count), "late": late + rng.normal(0, 0.3, count)}
    return pd.DataFrame(columns | {"outcome": np.where(late, "default", "repaid")})


def profits(rows):
    return np.where(rows.outcome == "repaid", 0.2, -1) * rows.amount


@pytest.fixture(autouse=True)
def one_thread():
    with seeded_globals(0):
        yield


@pytest.mark.parametrize("kind", ["single", "stepped", "native", "sync", "adapter"])
@pytest.mark.parametrize("game", [PRICED, BUDGETED])
def test_every_driver_scores_each_row_at_its_own_stakes(kind, game):
    rows, t = loans(200), np.arange(1, 201)
    settings = {"game": game, "reward": "none", "opponent": rows}
    env = {
        "single": lambda: gym.make(ENV, **settings),
        "stepped": lambda: gym.Wrapper(gym.make(ENV, **settings)),
        "native": lambda: gym.make_vec(ENV, 2, **settings),
        "sync": lambda: gym.make_vec(ENV, 2, "sync", **settings),
        "adapter": lambda: Sb3VecEnv(ENV, 2, **settings),
    }[kind]()
    caps = np.minimum(t, np.floor(0.25 * t + 10)) if "budget" in game else t
    earned = profits(rows)[np.diff(caps, prepend=0) > 0].sum()
    best = profits(rows).sum() * caps[-1] / 200
    for policy in (ALWAYS, lambda seen: np.ones_like(seen["signal"])):
        score = evaluate(policy, env, 2)
        assert (score.avg_reward, score.bayes_regret) == pytest.approx(
            (earned / 200, best - earned), abs=1e-6
        )
        assert "best constant action" in repr(score)


def test_the_best_constant_play_within_a_budget_solves_its_linear_program():
    rng, budget = np.random.default_rng(0), {"0": 0.1, "1": 0.3, "3": 0.5}
    game = Game(np.eye(4), np.ones((4, 4, 1)), actions=list("0123"), budget=budget)
    for by_action in rng.normal(size=(20, 4)):
        bounds = [(0, 0.11), (0, 0.31), (0, 1), (0, 0.51)]
        solved = linprog(-by_action, A_eq=np.ones((1, 4)), b_eq=[1], bounds=bounds)
        assert best_constant_total(game, by_action, 1000) == pytest.approx(-solved.fun)


def test_a_report_shows_the_budget_used_and_what_it_leaves_out(tmp_path, capsys):
    rows = loans(1000)
    results = compare(BUDGETED, [ALWAYS, "fixed(p=[1, 0])"], [rows], seeds=2, jobs=1, out=tmp_path)
    assert results.ranking.best_constant_reward[0] == pytest.approx(0.26 * profits(rows).mean())
    print_ranking(results)
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        words = " ".join(text.split())
        assert all(part in words for part in ("lend (of 25%)", "26%", "one fixed table"))


def test_a_budget_alone_is_ranked_by_reward_and_has_no_worst_case(tmp_path):
    game, opponent = "loan(budget={'lend': 0.1})", "stationary(q=[1, 0])"
    results = compare(game, [ALWAYS, "uniform"], opponent, horizon=500, seeds=2, out=tmp_path)
    first = results.ranking.iloc[0]
    assert (first.agent, first.bayes_regret) == (ALWAYS, pytest.approx(0, abs=1e-9))
    assert np.isnan([first.pobe_regret, first.pseudo_regret]).all()
    env = wrappers.RecordRegret(gym.make(ENV, game=game, opponent=opponent, max_episode_steps=1))
    env.reset(seed=0)
    assert "pobe_regret" not in env.step(0)[4]
    with pytest.raises(UnfitGameError, match="no budget"):
        worst_case(game, "uniform")


def test_ppo_beats_every_constant_action_at_real_amounts():
    rows = loans(3000, risky=0.3)
    assert run(PRICED, "ppo", rows).scores()["bayes_regret"][-1] < 0
    with pytest.raises(UnfitGameError, match="train_opponent"):
        run(PRICED, "ppo(pretrain=100)", rows)


@pytest.mark.parametrize("kind", ["single", "native", "sync"])
def test_maskable_ppo_trains_on_the_environment_as_it_is(kind):
    settings = {"game": "loan(budget={'lend': 0.1})", "max_episode_steps": 100}
    mode = {"vectorization_mode": "sync"} if kind == "sync" else {}
    env = gym.make(ENV, **settings) if kind == "single" else Sb3VecEnv(ENV, 2, **settings, **mode)
    model, log = MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0), RegretCallback()
    model.learn(128, callback=log)
    buffer = model.rollout_buffer
    barred = buffer.action_masks.reshape(-1, 2)[:, 1] == 0
    assert barred.sum() > 20
    assert (buffer.actions.ravel()[barred] == 0).all()
    assert log.episodes
    assert np.isfinite(evaluate(model, env, 2).avg_reward)
