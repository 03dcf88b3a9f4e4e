"""The certificate learner, as Python sees it."""

import math
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from pobe_agents.engine.cases import new_case
from pobe_agents.players.base import CompiledAgent
from pobe_agents.players.certificate import rounds
from pobe_agents.players.certificate.belief import has_forgotten_most, prior_belief
from pobe_agents.players.certificate.geometry import Frame, Geometry, geometry_of
from pobe_agents.players.certificate.ledger import (
    Floor,
    empty_ledger,
    override_decision,
    payoffs_of,
    read_floor,
)
from pobe_agents.players.certificate.migrations import upgraded
from pobe_agents.players.certificate.reaction import no_reaction
from pobe_agents.players.certificate.safeguard import idle_safeguard
from pobe_agents.players.certificate.tuning import Tuning
from pobe_agents.players.certificate.workspace import empty_plan, empty_workspace
from pobe_gym import Game, InputError
from pobe_gym.arrays import Floats, normalised
from pobe_gym.compiler import BoundKernel
from pobe_gym.games import GameLike
from pobe_gym.inputs.checks import as_number, shown
from pobe_gym.solvers.hull import nearest_mix

_LARGE = 1e6  # Multiplications in a regression past which a game is large, and its blocks longer.


class CertificateLearner(CompiledAgent):
    """Follows a belief that allows for change, under a safeguard that attains the POBE.

    It fits every game, and needs no horizon and no tuning.

    Args:
        tuned: Follow the belief while it keeps up with Hedge. `False` plays Hedge throughout.
    """

    source = "this project; the rate is known from Kwon and Perchet (2017)"
    guarantee = (
        "POBE regret of order T^(2/3), up to logarithms, in any game against any opponent; "
        "√T where every two actions' own signals compare them"
    )
    growing = ("options",)
    derived = ("mix", "ticket", "plan", "channels", "payoffs")
    commit, update, play = rounds.commit, rounds.update, rounds.play
    _tuning: ClassVar[Tuning] = Tuning()
    _step: BoundKernel

    def __init__(self, game: GameLike, seed: int | None = None, tuned: bool = True) -> None:
        super().__init__(game, seed)
        if not isinstance(tuned, bool):
            raise InputError(f"tuned must be True or False, not {shown(tuned)}")
        self._tuned = tuned
        self._start(geometry_of(self.game))

    @property
    def form(self) -> str:
        """How it is playing now.

        It follows its belief as "stationary", or as "drifting" while it discounts its past.
        The form is "hedge" while the safeguard plays, and "plain" if `tuned=False`.
        """
        with self._lock:
            if self.state.guard.status[0].hedging:
                return "hedge" if self._tuned else "plain"
            return "drifting" if has_forgotten_most(self.state.belief) else "stationary"

    def floor(self, confidence: float = 0.95) -> Floor:
        """The average reward that its decisions have provably earned, from their signals alone.

        The floor is that of the mixes played, so exploring is paid for. A decision whose signal
        has not come counts at its worst, and a logged round not at all. `lower` bounds the
        rewards as drawn, noise included. It holds with probability `confidence` at all times at
        once, against any opponent that does not see the current action.
        """
        confidence = as_number(confidence, "confidence", 0, 1 - 1e-15)
        with self._lock:
            ledger, payoffs = deepcopy(self.state.ledger), self.state.payoffs
            ids, signals = self.open_decisions.held()
            if len(ids):  # They are not ripe for learning, but the floor needs no fair sample.
                actions, tickets = self.open_decisions.details(ids)
                estimates = tickets[:, 1 : 1 + self.game.n_signals].copy()
                rounds.close_held(ledger, payoffs, actions, estimates, signals)
        if not ledger.sums[0].decisions:
            return Floor(self.game.reward_floor, self.game.reward_floor, 0)
        return read_floor(ledger, payoffs, confidence)

    def solve(self) -> None:
        """End a step. In a hopeless game, review the pool now and then."""
        if self._step.call(True) and self._geometry.hopeless:
            self._review()

    def extras(self) -> dict[str, Any]:
        return {f"frame/{name}": part for name, part in self._geometry.frame._asdict().items()}

    def restore(self, stored: dict[str, Any], version: int) -> dict[str, Any]:
        stored = upgraded(stored, version, self.state)
        origin, unit, positions = (stored[f"frame/{name}"] for name in Frame._fields)
        frame = Frame(float(origin), float(unit), np.array(positions, dtype=float))
        own = self._geometry.frame
        if frame[:2] != own[:2] or not np.array_equal(frame.positions, own.positions):
            self._start(Geometry(self.game, frame))
        return stored

    def restored(self) -> None:
        self._replan()

    def _start(self, geometry: Geometry) -> None:
        """Begin with no evidence. A large game gets fewer memories and longer blocks."""
        self._geometry, channels = geometry, deepcopy(geometry.channels)
        count, signals, size = channels.slopes.shape
        work = (count * signals + len(geometry.options.levels)) * size**2 / _LARGE
        power = 2 / 3 if geometry.hopeless else 1 / 2  # A review needs all of z to be measured.
        self._pace = rounds.Pace((1 + work) ** 2, min(0.1 + work / 2e4, 1.0), power)
        self.state = rounds.CertificateState(
            clock=rounds.new_clock(),
            block=np.zeros((count, signals)),
            belief=prior_belief(channels, 7 if work < 1 else 4, self.action_rng.spawn(1)[0]),
            options=deepcopy(geometry.options),
            guard=idle_safeguard(size, tuned=self._tuned),
            reaction=no_reaction(size),
            ledger=empty_ledger(),
            mix=np.zeros(self.game.n_actions),
            case=new_case(self.game),
            ticket=rounds.Ticket._make(map(np.zeros, (1, signals, signals, size + 1))),
            plan=empty_plan(channels),
            channels=channels,
            payoffs=payoffs_of(self.game, geometry.origin, geometry.unit),
        )
        self._state.guard.status["share"] = self._tuning.least_share if self._tuned else 1.0
        self._replan()

    def _replan(self) -> None:
        """Work the plan out afresh, for a state whose evidence has been replaced."""
        state, geometry = self._state, self._geometry
        if geometry.hopeless and not np.array_equal(
            state.options.in_pool, geometry.options.in_pool
        ):
            state.channels.design[:] = geometry.design(state.options)
        elif not geometry.hopeless:
            state.options.in_pool[:] = geometry.options.in_pool  # An old file's may lack an action.
        sizes = len(state.belief.weights), len(state.options.levels), self.game.n_outcomes
        work = empty_workspace(state.channels, *sizes)
        self._step = BoundKernel(rounds.next_step, state, work, self._tuning, self._pace)
        self._step.call(False)

    def _review(self) -> None:
        """Add to the pool the best certificates at the belief's mean and at the run's average."""
        state, work = self._state, self._step.held[1]
        clock, guard, options = state.clock[0], state.guard, state.options
        t, judged = int(clock.signals), guard.status[0].judged
        for z in (work.mean, guard.total / max(judged, 1)) if work.mean.size else ():
            q = nearest_mix(state.channels.positions.T, z)
            options = self._geometry.with_best_at(
                q + (q.mean() - q) / t, options, 0.02 / math.sqrt(t)
            )
        grew = options is not state.options
        clock.review = t + 8 + min(t // (16 if grew else 3), int(10 * t ** (2 / 3)))
        if grew:
            new = slice(len(state.options.scores), None)
            options.scores[new] = judged * options.levels[new] + options.slopes[new] @ guard.total
            self.state = state._replace(options=options)
            self._replan()

    def _belief(self) -> Floats:
        """A mix of outcomes (B,) that fits the belief. The signals may leave others open."""
        mean, q = self._step.held[1].mean, np.zeros(self.game.n_outcomes)
        q[self._geometry.kept] = (
            nearest_mix(self._state.channels.positions.T, mean) if mean.size else 1
        )
        return normalised(q)

    def _override(self, number: int, old: int, new: int, ticket: Floats) -> None:
        if not np.isnan(ticket[1]):
            override_decision(self._state.ledger, self._state.payoffs, old, new)
        ticket[:] = np.nan

    def _change_rewards(self, old: Game) -> None:
        """Keep the belief. The safeguard and the floor were about the old rewards, so they go."""
        before = self._state
        self._start(geometry_of(self.game))
        for part in ("counts", "weights"):  # The new rewards may allow fewer or more memories.
            kept, learnt = getattr(self._state.belief, part), getattr(before.belief, part)
            kept[: len(learnt)] = learnt[: len(kept)]
        self._state.belief.weights[0] += 1 - self._state.belief.weights.sum()
        self._state.block[:], self._state.clock[:] = before.block, before.clock
        self._state.clock["review"] = 0
        width = sum(map(len, self.ticket))
        self.open_decisions.change_tickets(lambda tickets: np.full((len(tickets), width), np.nan))
        self._replan()
