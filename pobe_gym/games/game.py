"""The stage game of Mannor and Shimkin (2003), section 2."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from pobe_gym.arrays import Floats, Ints, read_only
from pobe_gym.errors import InputError
from pobe_gym.games import laws as signal_laws
from pobe_gym.games import tables
from pobe_gym.games.ambiguity import check_readings_agree
from pobe_gym.games.sheets import matched
from pobe_gym.geometry.rewards import Rewards
from pobe_gym.geometry.span import Span
from pobe_gym.inputs.checks import as_number
from pobe_gym.inputs.rounding import may_be_rounded
from pobe_gym.limits import MAX_REWARD, check_game_size
from pobe_gym.solvers.rank import near_rank_tolerance


class Game:
    """An immutable matrix game in which the player sees only a signal.

    A probability of three or more decimals that rounds a fraction with a denominator up to 12
    means that fraction. DataFrames are matched by their labels, which also serve as names.

    Args:
        rewards: A×B mean rewards r(a, b), in any unit.
        signals: A×B×S probabilities P(s | a, b).
        name: A title for reports.
        actions: Names of the actions.
        outcomes: Names of the outcomes.
        signal_names: Names of the signals.
        reward_noise: A number w draws each reward uniformly from r(a, b) ± w;
            "bernoulli" draws 1 with probability r(a, b), and otherwise 0.
    """

    rewards: Floats
    signals: Floats
    name: str
    action_names: tuple[str, ...]
    outcome_names: tuple[str, ...]
    signal_names: tuple[str, ...]
    reward_noise: float | str

    def __init__(
        self,
        rewards: Any,
        signals: Any,
        *,
        name: str = "Game",
        actions: Sequence[str] | None = None,
        outcomes: Sequence[str] | None = None,
        signal_names: Sequence[str] | None = None,
        reward_noise: float | str = 0.0,
    ) -> None:
        (rewards, signals), actions, outcomes = matched(
            {"rewards": rewards, "signals": signals}, actions, outcomes
        )
        means = tables.reward_matrix(rewards, "rewards")
        laws, if_rounded, has_exact_rates = signal_laws.from_probabilities(signals, signal_names)
        if laws.shape[:2] != means.shape:
            raise InputError(
                f"signals has {laws.shape[0]} rows and {laws.shape[1]} columns, "
                f"but the rewards have {means.shape[0]} and {means.shape[1]}"
            )
        if not (isinstance(reward_noise, str) and reward_noise == "bernoulli"):
            reward_noise = as_number(
                reward_noise, 'reward_noise, unless "bernoulli",', 0, MAX_REWARD
            )
        elif means.min() < 0 or means.max() > 1:
            raise InputError('reward_noise "bernoulli" needs mean rewards from 0 to 1')
        vars(self).update(
            rewards=read_only(means),
            signals=read_only(laws),
            name=str(name),
            action_names=tables.unique_names(actions, "actions", laws.shape[0]),
            outcome_names=tables.unique_names(outcomes, "outcomes", laws.shape[1]),
            signal_names=tables.unique_names(signal_names, "signal_names", laws.shape[2]),
            reward_noise=reward_noise,
        )
        if if_rounded is not None:
            check_readings_agree(self, Game(means, signal_laws.Laws(if_rounded)), has_exact_rates)

    @classmethod
    def from_feedback(
        cls, feedback: Any, rewards: Any = None, *, losses: Any = None, **details: Any
    ) -> "Game":
        """A game from A×B signal cells, each a symbol or a table {symbol: probability}.

        Signals are numbered by first appearance, row by row, unless `signal_names` gives their
        order. `losses` means rewards = −losses. Other keywords are those of `Game`.
        """
        if (rewards is None) == (losses is None):
            raise InputError("give either rewards or losses")
        key, table = ("losses", losses) if rewards is None else ("rewards", rewards)
        (table, feedback), details["actions"], details["outcomes"] = matched(
            {key: table, "signals": feedback}, details.get("actions"), details.get("outcomes")
        )
        means = tables.reward_matrix(table, key)
        laws, details["signal_names"] = signal_laws.from_cells(
            feedback, details.get("signal_names")
        )
        return cls(-means if rewards is None else means, laws, **details)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Game":
        """The game that `to_dict` stored, number for number: here 0.333 stays 0.333."""
        details = dict(stored)
        laws, details["signal_names"] = signal_laws.from_cells(
            details.pop("signals"), details.get("signal_names"), verbatim=True
        )
        return cls(details.pop("rewards"), laws, **details)

    @property
    def n_actions(self) -> int:
        """A, the number of the player's actions."""
        return len(self.action_names)

    @property
    def n_outcomes(self) -> int:
        """B, the number of the opponent's actions."""
        return len(self.outcome_names)

    @property
    def n_signals(self) -> int:
        """S, the number of signals."""
        return len(self.signal_names)

    @cached_property
    def reward_floor(self) -> float:
        """The least mean reward."""
        return float(self.rewards.min())

    @cached_property
    def reward_span(self) -> float:
        """The range of the mean rewards; 1 if they are all equal."""
        return float(np.ptp(self.rewards)) or 1.0

    @cached_property
    def unit_rewards(self) -> Floats:
        """(rewards − reward_floor) / reward_span, in [0, 1]. Shape (A, B)."""
        return read_only((self.rewards - self.reward_floor) / self.reward_span)

    @cached_property
    def noise_terms(self) -> tuple[float, bool]:
        """The half-width of uniform reward noise, and whether rewards are Bernoulli."""
        return (0.0, True) if isinstance(self.reward_noise, str) else (self.reward_noise, False)

    @cached_property
    def has_random_signals(self) -> bool:
        """Whether some pair (a, b) can give more than one signal."""
        return bool((np.count_nonzero(self.signals, axis=2) > 1).any())

    @cached_property
    def channel_of(self) -> Ints:
        """Each action's channel, a group of actions with the same signal laws. Shape (A,)."""
        seen: dict[bytes, int] = {}
        keys = (laws.round(14).tobytes() for laws in self.signals)
        return read_only(np.array([seen.setdefault(key, len(seen)) for key in keys]))

    @cached_property
    def channels(self) -> Floats:
        """H_c[s, b] = P(s | b) for each channel c. Shape (C, S, B)."""
        first = np.unique(self.channel_of, return_index=True)[1]
        return read_only(self.signals[first].transpose(0, 2, 1).copy())

    @cached_property
    def reward_table(self) -> Rewards:
        """The rewards as exact numbers, or with their noise if they were computed."""
        return Rewards(self.rewards)

    @cached_property
    def span(self) -> Span:
        """The row space of H, the channels stacked."""
        return Span(self.channels)

    @cached_property
    def joint_span(self) -> Span:
        """The row space of the channels side by side, which the convex envelope depends on."""
        return self.span if len(self.channels) == 1 else Span(np.hstack(list(self.channels))[None])

    @property
    def visible_basis(self) -> Floats:
        """Orthonormal rows that span H's: all that signals tell about q. Shape (rank, B)."""
        return self.span.basis

    @cached_property
    def rank_warning(self) -> str | None:
        """What puts computed probabilities near the rank tolerance. Typed ones are exact."""
        return None if self.span.is_typed else near_rank_tolerance(self.channels)

    @cached_property
    def reward_estimates(self) -> Floats:
        """Σ_b P(s|a,b) r(a,b) / Σ_b P(s|a,b), or 0 where a never gives s. Shape (A, S)."""
        weights = self.signals.sum(axis=1)
        totals = np.einsum("abs,ab->as", self.signals, self.rewards)
        return read_only(np.asarray(totals / np.where(weights > 0, weights, 1.0)))

    @cached_property
    def digest(self) -> str:
        """A hash of the game's numbers, whatever its names."""
        head = repr((self.signals.shape, self.reward_noise)).encode()
        return hashlib.sha256(head + self.rewards.tobytes() + self.signals.tobytes()).hexdigest()

    def with_tagged_signals(self) -> "Game":
        """The same game with each signal tagged by its action, which the player knows anyway."""
        actions, signals = np.nonzero(self.signals.sum(axis=1))
        check_game_size(self.n_actions, self.n_outcomes, len(actions))
        laws = np.zeros((self.n_actions, self.n_outcomes, len(actions)))
        laws[actions, :, np.arange(len(actions))] = self.signals[actions, :, signals]
        names = [
            f"{self.action_names[a]}: {self.signal_names[s]}"
            for a, s in zip(actions, signals, strict=True)
        ]
        return Game(
            self.rewards, signal_laws.Laws(laws), **{**self.details(), "signal_names": names}
        )

    def to_dict(self) -> dict[str, Any]:
        """The keys of a game file, as plain data that `load_game` takes back."""
        literal = may_be_rounded(self.signals)
        with suppress(InputError):
            if literal.any() and np.array_equal(
                Game(self.rewards, self.signals).signals, self.signals
            ):
                literal[:] = False

        def cell(a: int, b: int) -> str | dict[str, float | str]:
            """An exact 0.333 is written as "333/1000", or it would come back as 1/3."""
            table: dict[str, float | str] = {}
            for s in self.signals[a, b].nonzero()[0]:
                p = float(self.signals[a, b, s])
                table[self.signal_names[s]] = str(Fraction(repr(p))) if literal[a, b, s] else p
            return next(iter(table)) if list(table.values()) == [1.0] else table

        signals = [[cell(a, b) for b in range(self.n_outcomes)] for a in range(self.n_actions)]
        return {**self.details(), "rewards": self.rewards.tolist(), "signals": signals}

    def details(self) -> dict[str, Any]:
        """The keywords that `Game` takes besides the two tables."""
        return {
            "name": self.name,
            "actions": list(self.action_names),
            "outcomes": list(self.outcome_names),
            "signal_names": list(self.signal_names),
            "reward_noise": self.reward_noise,
        }

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Game is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Game is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Game, **self.details()), (self.rewards, signal_laws.Laws(self.signals))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Game)
            and self.digest == other.digest
            and self.details() == other.details()
        )

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return (
            f"<Game {self.name!r}: {self.n_actions} actions, "
            f"{self.n_outcomes} outcomes, {self.n_signals} signals>"
        )
