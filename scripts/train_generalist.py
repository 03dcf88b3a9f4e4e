"""Train `generalist` by PPO, and write its weights into the package.

The compiled agent plays the episodes and records its own features, so training and play cannot
differ. A step is a block of rounds under one mix. Its cost is the regret of that mix's floor, over
the case's usual cost plus √T/2, so that every case counts as in a geometric mean. The cost of
the block itself is known for every option and is differentiated exactly. PPO's clipped objective
handles what the drawn actions do to later blocks. Only the critic sees the opponent.
"""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from generalist_games import training_game, training_plan
from pobe_agents import run
from pobe_agents.engine.loop import Arena, play_rounds
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.certificate.geometry import geometry_of
from pobe_agents.players.generalist import learner
from pobe_agents.players.generalist.features import FEATURES, PER_BELIEF, coordinates_of
from pobe_agents.players.generalist.learner import GeneralistState, Network, new_state, update
from pobe_gym.arrays import Floats, Ints
from pobe_gym.compiler import kernel
from pobe_gym.opponents import Switching

WEIGHTS = Path(learner.__file__).with_name("weights.npz")
WIDTH, CASES, EPISODES, MINIBATCHES, EPOCHS = 32, 1024, 128, 4, 2
TRACE_DECAY, CLIP, RATE = 0.95, 0.3, 2e-3
# Training starts from these weights by feature: be a leader, cost little, be cheap and worth
# knowing, and be the maximin mix if the regret so far is high.
FIRST_RULE = {
    0: 3.0,
    PER_BELIEF: 1.0,
    3: -5.0,
    5: -1.0,
    7: 1.0,
    FEATURES - 4: -2.0,
    FEATURES - 1: 5.0,
}
STEPS = 200  # Of an episode, at most, that an update uses.


class Recording(NamedTuple):
    """The agent's state, and what it was at the start of each block."""

    mix: Floats
    agent: GeneralistState
    blocks: Ints  # (1,)
    starts: Ints  # (N,)
    features: Any  # (N, K, F)
    weights: Floats  # (N, K)


@kernel
def _record(state: Recording) -> None:
    block, agent = state.blocks[0], state.agent
    state.starts[block] = agent.memory.clock[0].rounds
    for k in range(len(agent.weights)):
        state.weights[block, k] = agent.weights[k]
        for place in range(FEATURES):
            state.features[block, k, place] = agent.memory.features[k, place]
    state.blocks[0] += 1


@kernel
def _update(state: Recording, action: int, signal: int, reward: float, outcome: int) -> bool:
    timer = state.agent.timer[0]
    if timer.left == timer.length:
        _record(state)
    return update(state.agent, action, signal, reward, outcome)


@kernel
def _play(state: Recording, arena: Arena, start: int, stop: int) -> tuple[int, bool]:
    return play_rounds(_update, state, arena, start, stop)


class Recorder(CompiledAgent):
    """`generalist` with other weights, recording its blocks."""

    update, play = _update, _play

    def __init__(self, case: "Case", network: Network, seed: int) -> None:
        super().__init__(case.game, seed)
        agent, most = new_state(case.coordinates, network), int(7 * case.horizon**0.5)
        self.state = Recording(
            agent.mix,
            agent,
            np.zeros(1, np.int64),
            np.zeros(most, np.int64),
            np.empty((most, *agent.memory.features.shape), np.float32),
            np.empty((most, len(agent.weights))),
        )


class Episode(NamedTuple):
    """N blocks of K options."""

    features: Any  # (N, K, F)
    chances: Floats  # (N, K)
    draws: Floats  # (N, K): how often each option was played, as far as the actions show
    costs: Floats  # (N, K)
    hints: Floats  # (N, ·): what the critic sees


class Case:
    """A game, an opponent and a horizon, with the regret that the policy usually has there."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.game = game = training_game(rng)
        self.coordinates = coordinates = coordinates_of(game)
        self.horizon = int(np.clip(1000 * np.exp(rng.normal(0, 0.9)), 100, 20_000))
        self.plan = plan = training_plan(rng, game, self.horizon)
        self.opponent: Any = plan.spec or Switching(game, plan.mixes, plan.period, growth=1)
        shifts = (game.channels - coordinates.centres[:, :, None]).reshape(-1, game.n_outcomes)
        positions = np.linalg.pinv(coordinates.slopes.reshape(len(shifts), -1)) @ shifts
        self.floors = (
            geometry_of(game).unit * (coordinates.levels[:, None] + coordinates.gains @ positions).T
        )
        self.padding, self.regrets, self.visits = self.horizon**0.5 / 2, np.zeros(2), 0

    def play(self, network: Network, seed: int) -> Episode:
        """One episode."""
        agent, plan, horizon = Recorder(self, network, seed), self.plan, self.horizon
        rounds = run(self.game, agent, self.opponent, horizon, seed, trajectory=True).trajectory
        count = int(agent.state.blocks[0])
        starts, features, chances = (part[:count] for part in agent.state[3:])
        phases = np.arange(horizon) // plan.period % len(plan.mixes)
        floors = self.floors[rounds[:, 1]] if plan.spec else (plan.mixes @ self.floors)[phases]
        floors = np.add.reduceat(floors, starts)
        best = floors.sum(axis=0).argmax()
        earned = (floors * chances).sum()
        found = np.array([floors[:, best].sum(), floors.max(axis=1).sum()]) - earned
        usual, tracking = self.regrets if self.visits else found
        self.visits += 1
        self.regrets += (found - self.regrets) * max(1 / self.visits, 0.25)
        # Against a changing opponent, large costs can cancel in a small regret. Over that regret
        # their noise would drown all other cases, so the scale is the regret to each block's best.
        weight = (2 if plan.spec else 1) / (tracking + self.padding)
        costs = weight * ((floors[:, [best]] if plan.spec else floors.max(1)[:, None]) - floors)

        plays = np.add.reduceat(np.eye(self.game.n_actions)[rounds[:, 0]], starts)
        draws = chances * (
            plays / (chances @ self.coordinates.mixes + 1e-300) @ self.coordinates.mixes.T
        )
        blocks, left = np.arange(count), 1 - starts / horizon
        future = np.arcsinh(costs[::-1].cumsum(axis=0)[::-1]) * (plan.spec is None)
        truly_best = costs.argmin(axis=1) if plan.spec is None else np.full(count, best)
        facts = [np.log(horizon / 1000), np.arcsinh(weight * usual), len(plan.mixes) > 1]
        facts += [
            plan.spec is not None,
            np.log(weight * self.padding),
            np.log(plan.period / horizon),
        ]
        hints = np.column_stack(
            [
                left,
                (future * chances).sum(axis=1),
                (future * features[:, :, 0]).sum(axis=1),
                (future * features[:, :, PER_BELIEF]).sum(axis=1),
                np.arcsinh((costs * chances).sum(axis=1) * (count - blocks)),
                np.tile(np.array(facts) / 2, (count, 1)),
                features[blocks, truly_best],
                (chances[:, None].astype(np.float32) @ features)[:, 0],
            ]
        )
        return Episode(features, chances, draws, costs, hints)


class Actor(nn.Module):
    """`Network` in PyTorch."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.last, self.skip = nn.Parameter(torch.zeros(WIDTH)), nn.Parameter(torch.zeros(FEATURES))
        with torch.no_grad():
            self.skip[list(FIRST_RULE)] = torch.tensor(list(FIRST_RULE.values()))

    def forward(self, features: Tensor) -> Tensor:
        scores: Tensor = self.second(self.first(features).relu()).relu() @ self.last
        return scores + features @ self.skip

    def network(self) -> Network:
        """The weights as arrays."""
        parts = self.skip, self.first.weight.T, self.first.bias, self.second.weight.T
        arrays = (part.detach().numpy() for part in (*parts, self.second.bias, self.last))
        return Network(*(np.array(array, float, order="C") for array in arrays))


def tensor(arrays: list[Any]) -> Tensor:
    """The arrays end to end."""
    return torch.from_numpy(np.concatenate(arrays, dtype=np.float32))


def losses(actor: Actor, critic: nn.Module, steps: list[dict[str, Any]]) -> Tensor:
    """The actor's and the critic's loss on some episodes' steps, whose options lie end to end."""
    data = {key: tensor([step[key] for step in steps]) for key in steps[0]}
    count = len(data["sizes"])
    owner = torch.arange(count).repeat_interleave(data["sizes"].long())

    def by_step(values: Tensor) -> Tensor:
        return torch.zeros(count).index_add(0, owner, values)

    scores = actor(data["features"])
    tops = torch.full((count,), -1e9).scatter_reduce(0, owner, scores.detach(), "amax")
    scores = scores - tops[owner]
    logs = scores - by_step(scores.exp()).log()[owner]
    ratios = by_step(data["draws"] * (logs - data["logs"])).clamp(max=2).exp()
    later = torch.maximum(
        ratios * data["excess"], ratios.clamp(1 - CLIP, 1 + CLIP) * data["excess"]
    )
    now = by_step(logs.exp() * data["costs"])
    errors = nn.functional.huber_loss(critic(data["hints"])[:, 0], data["returns"], delta=2.0)
    return ((now + later) * data["stands_for"]).sum() / len(steps) + errors


def steps_of(episode: Episode, values: Floats, rng: np.random.Generator) -> dict[str, Any]:
    """A sample of an episode's blocks, with the λ-return of the cost that followed each."""
    costs = np.minimum((episode.costs * episode.chances).sum(axis=1), 2)
    following = np.append(costs[1:] + (1 - TRACE_DECAY) * values[1:], 0)
    returns = lfilter([1], [1, -TRACE_DECAY], following[::-1])[::-1]
    options = episode.costs.shape[1]
    kept = rng.permutation(len(costs))[: min(STEPS, 8 * STEPS // options)]
    return {
        "features": episode.features[kept].reshape(-1, FEATURES),
        "logs": np.log(episode.chances[kept] + 1e-300).ravel(),
        "draws": episode.draws[kept].ravel(),
        "costs": episode.costs[kept].ravel(),
        "hints": episode.hints[kept],
        "returns": returns[kept],
        "excess": (returns - values)[kept],
        "sizes": np.full(len(kept), options),
        "stands_for": np.full(len(kept), len(costs) / len(kept)),
    }


def train(updates: int, seed: int, out: Path) -> None:
    """Write the weights after each update. The first few train only the critic."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    rng, actor, began = np.random.default_rng(seed), Actor(), time.process_time()
    cases = [Case(rng) for _ in range(CASES)]
    hints = cases[0].play(actor.network(), 0).hints.shape[1]
    layers = [nn.Linear(hints, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)]
    critic = nn.Sequential(*layers)
    optimiser = torch.optim.Adam([{"params": part.parameters()} for part in (actor, critic)])
    for done in range(updates):
        network, rate = actor.network(), RATE * min(1.0, 1.5 * (1 - done / updates))
        chosen = [cases[(done * EPISODES + i) % CASES] for i in range(EPISODES)]
        episodes = [case.play(network, int(rng.integers(2**31))) for case in chosen]
        with torch.no_grad():
            values = critic(tensor([one.hints for one in episodes]))[:, 0].numpy()
        ends = np.cumsum([len(one.hints) for one in episodes])[:-1]
        steps = [
            steps_of(*pair, rng) for pair in zip(episodes, np.split(values, ends), strict=True)
        ]
        optimiser.param_groups[0]["lr"], optimiser.param_groups[1]["lr"] = rate * (done >= 8), rate
        for start in list(range(MINIBATCHES)) * EPOCHS:
            optimiser.zero_grad()
            losses(actor, critic, steps[start::MINIBATCHES]).backward()  # type: ignore[no-untyped-call]
            for part in (actor, critic):
                nn.utils.clip_grad_norm_(part.parameters(), 1.0)
            optimiser.step()
        arrays: dict[str, Any] = actor.network()._asdict()
        np.savez(out, **{name: part.astype(np.float32) for name, part in arrays.items()})
        if done % 32 == 31:
            scores = np.log([max(case.regrets[0], 0) / case.padding + 1 for case in cases])
            kinds = np.array([2 if c.plan.spec else min(len(c.plan.mixes) - 1, 1) for c in cases])
            means = " ".join(f"{np.exp(scores[kinds == kind].mean()):.3f}" for kind in range(3))
            seconds = time.process_time() - began
            print(
                f"{done + 1} updates, {seconds:.0f} s; stays, switches, reacts: {means}", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train generalist, and write its weights.")
    parser.add_argument("--updates", type=int, default=256)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    train(options.updates, options.seed, options.out)
