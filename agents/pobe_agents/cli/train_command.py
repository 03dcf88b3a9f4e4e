"""`pobe train`."""

from pathlib import Path
from typing import Any

from click import command, option

from pobe_gym import InputError
from pobe_gym.inputs.checks import as_choice, as_count, printable
from pobe_gym.inputs.specs import Spec, parse_spec

DEFAULT_STEPS = 500_000
_OWN_OPTIONS = {
    "pretrain": "--steps",
    "train_opponent": "--opponent",
    "horizon": "--horizon",
    "robust": "--robust",
}
_SCORED_ROUNDS = 200_000


@command()
@option("--agent", default="ppo", help="ppo, a2c, dqn or recurrent_ppo, with its arguments.")
@option("--game", "games", multiple=True, help="A spec or a game file, by default treatment.")
@option(
    "--redraw",
    is_flag=True,
    help="Train on a new game in each episode: from a --game with a seed argument, such as "
    "random, or from several --game of one shape.",
)
@option("--opponent", "mix", multiple=True, help="A spec, by default stationary. Repeat for a mix.")
@option("--steps", default=str(DEFAULT_STEPS), metavar="N", help="Environment steps.")
@option("--horizon", default="1000", metavar="N", help="Rounds that it is meant to play.")
@option(
    "--robust",
    is_flag=True,
    help="Train against opponents that switch, react and learn, then search for the "
    "model's worst case and for certificate's.",
)
@option("--runs", default=300, help="With --robust, the runs that each search may play.")
@option("--seed", default=0)
@option("--out", default="model.zip", type=Path, help="The model's file, which must be new.")
def train(
    agent: str,
    games: tuple[str, ...],
    redraw: bool,
    mix: tuple[str, ...],
    steps: str,
    horizon: str,
    robust: bool,
    runs: int,
    seed: int,
    out: Path,
) -> None:
    """Train an RL baseline. It is saved for sb3(path=...), with a log of its true reward."""
    import pandas as pd

    from pobe_agents import make_agent
    from pobe_agents.rl.across_games import FamilyBaseline
    from pobe_agents.rl.recipes import ALGORITHMS
    from pobe_gym.inputs.files import write_whole

    opponent = list(mix) or None
    spec, total = parse_spec(agent), as_count(steps.replace(",", ""), "--steps")
    rounds, runs = as_count(horizon.replace(",", ""), "--horizon"), as_count(runs, "--runs")
    as_choice(spec.name, "RL agent", ALGORITHMS)
    for name in spec.arguments.keys() & _OWN_OPTIONS.keys():
        raise InputError(f"use {_OWN_OPTIONS[name]} in place of {name}=")
    settings = {"pretrain": total, "train_opponent": opponent, "horizon": rounds, "robust": robust}
    spec = Spec(spec.name, spec.arguments | settings)
    game: Any = list(games) if len(games) > 1 else games[0] if games else "treatment"
    if redraw:
        for name in spec.arguments:
            as_choice(name, f"argument of {spec.name}", ["observation", "reward", *settings])
        baseline = FamilyBaseline(spec.name, game, seed, **spec.arguments)
    elif len(games) > 1:
        raise InputError("several --game need --redraw")
    else:
        baseline = make_agent(str(spec), game, seed)
    out = out if out.suffix == ".zip" else out.with_name(f"{out.name}.zip")
    log_file = out.with_suffix(".log.csv")
    for file in (out, log_file):
        if file.exists():
            raise InputError(f"{file} exists already; remove it or choose another --out")
    out.parent.mkdir(parents=True, exist_ok=True)

    episodes = _train_with_progress(baseline)
    write_whole(out, baseline.file(opponent=opponent, robust=robust, steps=total, seed=seed))
    columns = ["timesteps", "true_reward", "pobe_regret", "rounds"]
    write_whole(log_file, pd.DataFrame(episodes, columns=columns).to_csv(index=False))
    print(printable(f"Saved {out} and {log_file}. Compare it as: sb3(path={str(out)!r})"))
    for rival in opponent or ["stationary"]:
        score = _score(baseline, game, redraw, rival, rounds, seed)
        print(printable(f"Against {rival}: {score}.", 400))
    if robust:
        _print_worst_cases(baseline, rounds, seed, runs)


def _train_with_progress(baseline: Any) -> list[dict[str, float]]:
    """Train, and return the scores of the training episodes."""
    from rich.progress import Progress
    from stable_baselines3.common.callbacks import CallbackList, ConvertCallback

    from pobe_agents.rl import RegretCallback

    log = RegretCallback()
    with Progress(transient=True) as bar:
        task = bar.add_task("Training", total=baseline.steps)

        def show(*_: Any) -> bool:
            bar.update(task, completed=log.num_timesteps)
            return True

        baseline.train(callback=CallbackList([log, ConvertCallback(show)]))
    return log.episodes


def _score(baseline: Any, game: Any, redraw: bool, opponent: str, rounds: int, seed: int) -> object:
    """The trained policy's evaluation on fresh episodes."""
    from pobe_agents import evaluate
    from pobe_agents.rl.observations import observing
    from pobe_gym.envs import PartialMonitoringVectorEnv

    copies = min(max(_SCORED_ROUNDS // rounds, 5), 200)
    env = PartialMonitoringVectorEnv(copies, game, opponent, "none", None, rounds, redraw=redraw)
    return evaluate(baseline.model, observing(env, baseline.recipe.observation), copies, seed)


def _print_worst_cases(baseline: Any, rounds: int, seed: int, runs: int) -> None:
    from pobe_agents import worst_case

    for name, agent in ((baseline.algorithm, baseline), ("certificate", "certificate")):
        # The runs alone end the search, so that both agents get the same one.
        found = worst_case(baseline.game, agent, rounds, seed, seconds=1e9, runs=runs)
        print(f"\n{name}, over {rounds:,} rounds\n{found}")
