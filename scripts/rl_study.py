"""Measure the RL baselines on every built-in game, and publish the table and picture of docs/rl.md.

Trained models and their scores stay in runs/rl_study, so a second run measures `certificate`
alone. Remove that folder to train again.
"""

import json
from pathlib import Path
from typing import Any

import gymnasium as gym
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from manual_tables import DOCS, publish, table
from pobe_agents import evaluate, make_agent, worst_case
from pobe_agents.cli.train_command import DEFAULT_STEPS
from pobe_agents.report.number_format import number
from pobe_agents.report.style import COLOURS, SETTINGS
from pobe_agents.rl.observations import observing
from pobe_agents.rl.saved import SavedModel
from pobe_agents.scoring.statistics import mean_and_margin
from pobe_gym import Game, load_game
from pobe_gym.games import GAMES
from pobe_gym.inputs.files import write_whole

FOLDER = Path("runs", "rl_study")
HORIZON, EPISODES, SEARCH_RUNS, SEED = 1000, 1000, 100, 0
BASELINES = {
    "ppo": f"ppo(pretrain={DEFAULT_STEPS})",
    "robust": f"ppo(pretrain={DEFAULT_STEPS}, robust=True)",
    "a2c": f"a2c(pretrain={DEFAULT_STEPS})",
}
LONGER = ["label_efficient", "dynamic_pricing", "routing"]  # PPO also trains ten times as long.
OTHERS = {"dqn": f"dqn(pretrain={DEFAULT_STEPS})", "recurrent": "recurrent_ppo(pretrain=100000)"}
OTHERS_GAMES = ["treatment", "label_efficient"]
MATERIAL = 0.01  # of the reward range, per round

Scores = dict[str, float]


def copies_of(game: Game, count: int, opponent: str = "stationary") -> Any:
    """`count` episodes against `opponent`."""
    settings: dict[str, Any] = {"game": game, "reward": "none", "max_episode_steps": HORIZON}
    return gym.make_vec("pobe_gym:pobe/PartialMonitoring-v0", count, opponent=opponent, **settings)


def usual_regret(policy: Any, env: Any) -> Scores:
    """The mean POBE regret against `stationary`, and its 95% margin."""
    regrets = evaluate(policy, env, env.num_envs, SEED).episodes["pobe_regret"].to_numpy()
    return dict(zip(("usual", "margin"), map(float, mean_and_margin(regrets)), strict=True))


def worst_regret(game: Game, agent: Any) -> Scores:
    """The POBE regret against the worst opponent found."""
    found = worst_case(game, agent, HORIZON, SEED, seconds=1e9, runs=SEARCH_RUNS, progress=False)
    return {"worst": found.regret}


def constant_scores(game: Game) -> Scores:
    """Those of the action that is best on average over q."""
    actions = np.full(10 * EPISODES, game.rewards.mean(axis=1).argmax())
    return usual_regret(lambda _: actions, copies_of(game, len(actions)))


def baseline_scores(game: Game, spec: str, file: Path) -> Scores:
    """Those of a baseline, which is trained unless `file` holds it."""
    if not file.exists():
        baseline = make_agent(spec, game, SEED)
        baseline.train()
        write_whole(file, baseline.file())
    agent = SavedModel(game, SEED, path=file)
    env = observing(copies_of(game, EPISODES), agent.observation)
    return usual_regret(agent.model, env) | worst_regret(game, agent)


def kept_scores(name: str, column: str, spec: str | None) -> Scores:
    """The scores of a baseline, or with no spec of the constant action, measured only once."""
    file, game = FOLDER / name / f"{column}.json", load_game(name)
    if not file.exists():
        model = file.with_suffix(".zip")
        scores = baseline_scores(game, spec, model) if spec else constant_scores(game)
        print(name, column, scores, flush=True)
        write_whole(file, json.dumps(scores))
    return dict(json.loads(file.read_text(encoding="utf-8")))


def measure(name: str) -> dict[str, Scores]:
    """Every column of one game."""
    game = load_game(name)
    ours = usual_regret("certificate", copies_of(game, EPISODES // 2))
    kept = {column: kept_scores(name, column, spec) for column, spec in BASELINES.items()}
    constant = kept_scores(name, "constant", None)
    return {"constant": constant, "certificate": ours | worst_regret(game, "certificate"), **kept}


def closed(name: str, scores: dict[str, Scores], column: str) -> float:
    """The share of the way from the constant action to `certificate`; NaN if that is no way."""
    start, goal = scores["constant"], scores["certificate"]
    distance, noise = start["usual"] - goal["usual"], np.hypot(start["margin"], goal["margin"])
    if distance < max(MATERIAL * load_game(name).reward_span * HORIZON, 2 * noise):
        return np.nan
    return (start["usual"] - scores[column]["usual"]) / distance


def cell(scores: Scores) -> str:
    """The usual regret with its margin, above the worst."""
    worst = f"<br>**{scores['worst']:z.0f}**" if "worst" in scores else ""
    return f"{scores['usual']:z.0f} ± {scores['margin']:.0f}{worst}"


def other_baselines() -> str:
    """The table of the baselines that are measured on fewer games."""
    rows = [
        [f"`{name}`", *(cell(kept_scores(name, *baseline)) for baseline in OTHERS.items())]
        for name in OTHERS_GAMES
    ]
    return table(["game", *(f"`{spec}`" for spec in OTHERS.values())], rows)


def row(name: str, scores: dict[str, Scores]) -> list[str]:
    """One game's line of the table."""
    share = closed(name, scores, "ppo")
    return [f"`{name}`", *map(cell, scores.values()), "–" if np.isnan(share) else f"{share:.0%}"]


def draw(study: dict[str, dict[str, Scores]]) -> None:
    """Two panels over the games: against `stationary`, and against the worst opponent found."""
    shown = {"certificate": "certificate", "ppo": "ppo", "robust": "ppo, robust"}
    ranges = np.array([load_game(name).reward_span * HORIZON for name in study])
    with matplotlib.rc_context(SETTINGS):
        figure = Figure(figsize=(8, 4.4), layout="constrained")
        usual, worst = figure.subplots(1, 2, sharey=True)
        constants = [scores["constant"]["usual"] for scores in study.values()] / ranges
        usual.plot(constants, list(study), "|", color="black", label="best constant action")
        for (column, label), colour, marker in zip(shown.items(), COLOURS, "os^", strict=False):
            for axes, key in ((usual, "usual"), (worst, "worst")):
                regrets = [scores[column][key] for scores in study.values()] / ranges
                axes.plot(regrets, list(study), marker, color=colour, mfc="none", label=label)
        for axes, title in ((usual, "Against stationary"), (worst, "Against the worst found")):
            axes.set(title=title, xlabel="POBE regret per round, over the reward range")
            axes.grid(axis="y", alpha=0.3)
        usual.invert_yaxis()
        figure.legend(*usual.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        figure.savefig(DOCS / "figures" / "rl.png", dpi=110)


def longer_training(name: str, scores: dict[str, Scores]) -> str:
    """A sentence on what ten times the training does."""
    longer = kept_scores(name, "longer", f"ppo(pretrain={10 * DEFAULT_STEPS})")
    before, after = (
        f"{number(own['usual'])} ± {number(own['margin'], 1)}" for own in (scores["ppo"], longer)
    )
    return f"On `{name}`, ten times the training takes `ppo` from {before} to {after}."


if __name__ == "__main__":
    study = {name: measure(name) for name in GAMES}
    agents = ["`certificate`", "`ppo`", "`ppo`, robust", "`a2c`"]
    rows = [row(name, scores) for name, scores in study.items()]
    notes = " ".join(longer_training(name, study[name]) for name in LONGER)
    lines = table(["game", "constant", *agents, "`ppo` closes"], rows)
    publish("rl.md", "study", f"{lines}\n{notes}")
    publish("rl.md", "others", other_baselines())
    draw(study)
