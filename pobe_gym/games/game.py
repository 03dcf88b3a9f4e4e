"""The stage game of Mannor and Shimkin (2003), section 2."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from pobe_gym.arrays import Floats, Ints, read_only
from pobe_gym.errors import InputError, UnfitGameError
from pobe_gym.games import laws as signal_laws
from pobe_gym.games.ambiguity import check_readings_agree
from pobe_gym.games.formulas import CONSTANT, write_formula
from pobe_gym.games.names import outcome_parts, unique_names
from pobe_gym.games.rewards import means_by_signal, read_budget, read_rewards, read_stakes
from pobe_gym.games.spreadsheets import matched
from pobe_gym.geometry.rewards import Rewards
from pobe_gym.geometry.span import Span
from pobe_gym.inputs.checks import as_number, shown
from pobe_gym.inputs.rounding import may_be_rounded
from pobe_gym.limits import MAX_REWARD, check_game_size
from pobe_gym.solvers.rank import near_rank_tolerance


class Game:
    """An immutable matrix game in which the player sees only a signal.

    A probability of three or more decimals that rounds a fraction with a denominator up to 12
    means that fraction. DataFrames are matched by their labels, which also serve as names.

    Args:
        rewards: A×B mean rewards r(a, b), in any unit. A cell may be a formula in the columns of
            each round's row, such as "0.04 * line - 100". Those columns are the game's stakes.
        signals: A×B×S probabilities P(s | a, b).
        name: A title for reports.
        actions: Names of the actions.
        outcomes: Names of the outcomes.
        signal_names: Names of the signals.
        reward_noise: A number w draws each reward uniformly from r(a, b) ± w;
            "bernoulli" draws 1 with probability r(a, b), and otherwise 0.
        budget: {action: share}. After t decisions, that action has been taken at most
            share·t + 10 times.
        stakes: The K titles, if `rewards` is an array like `reward_terms`.

    Attributes:
        stakes: The sorted titles of the K columns that the rewards depend on, often none.
        reward_terms: A constant table, and then each stake's factors. Shape (1 + K, A, B).
        budget: Each action's share, or `inf` if it has no budget. Shape (A,).
    """

    reward_terms: Floats
    stakes: tuple[str, ...]
    budget: Floats
    has_budget: bool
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
        budget: Mapping[str, float] | None = None,
        stakes: Sequence[str] | None = None,
    ) -> None:
        (rewards, signals), actions, outcomes = matched(
            {"rewards": rewards, "signals": signals}, actions, outcomes
        )
        terms, stakes = read_rewards(rewards, "rewards", stakes)
        read = signal_laws.from_probabilities(signals, signal_names)
        means, laws = terms[0], read.chances
        if laws.shape[:2] != means.shape:
            raise InputError(
                f"signals has {laws.shape[0]} rows and {laws.shape[1]} columns, "
                f"but the rewards have {means.shape[0]} and {means.shape[1]}"
            )
        if not (isinstance(reward_noise, str) and reward_noise == "bernoulli"):
            reward_noise = as_number(
                reward_noise, 'reward_noise, unless "bernoulli",', 0, MAX_REWARD
            )
        elif stakes or means.min() < 0 or means.max() > 1:
            raise InputError('reward_noise "bernoulli" needs fixed mean rewards from 0 to 1')
        actions = unique_names(actions, "actions", laws.shape[0])
        shares = read_budget(budget, actions)
        vars(self).update(
            has_budget=budget is not None and len(budget) > 0,
            reward_terms=read_only(terms),
            stakes=stakes,
            budget=read_only(shares),
            signals=read_only(laws),
            name=str(name),
            action_names=actions,
            outcome_names=unique_names(outcomes, "outcomes", laws.shape[1]),
            signal_names=unique_names(signal_names, "signal_names", laws.shape[2]),
            reward_noise=reward_noise,
        )
        check_readings_agree(None if stakes else means, read)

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
        terms, details["stakes"] = read_rewards(table, key, details.get("stakes"))
        laws, details["signal_names"] = signal_laws.from_cells(
            feedback, details.get("signal_names")
        )
        return cls(-terms if rewards is None else terms, laws, **details)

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
    def rewards(self) -> Floats:
        """The mean rewards r(a, b). Shape (A, B).

        Raises:
            UnfitGameError: if they depend on each row's stakes.
        """
        if self.stakes:
            raise UnfitGameError(
                f"this needs one fixed table of rewards, and those of {shown(self.name)} depend on "
                f"each row's {', '.join(map(shown, self.stakes))}; game.at(row) gives the game of "
                "one row"
            )
        return np.asarray(self.reward_terms[0])

    @cached_property
    def outcome_parts(self) -> Ints | None:
        """Each outcome's level in each part (B, P), if outcomes are named like "010" or "a, b"."""
        return outcome_parts(self.outcome_names)

    def stakes_of(self, row: Any) -> Floats:
        """The stakes (K,) in a dict or a Series. A missing or non-finite one is an error."""
        return read_stakes(row, self.stakes)

    def rewards_at(self, stakes: Floats) -> Floats:
        """The mean rewards (..., A, B) of rows with these stakes (..., K)."""
        return np.asarray(self.reward_terms[0] + np.tensordot(stakes, self.reward_terms[1:], 1))

    def at(self, row: Any) -> "Game":
        """The plain game of one row: its stakes are filled in, and it has no budget."""
        details = self.details()
        details.update(stakes=None, budget=None)
        return Game(self.rewards_at(self.stakes_of(row)), signal_laws.Laws(self.signals), **details)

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
        return read_only(signal_laws.group_channels(self.signals)[0])

    @cached_property
    def channels(self) -> Floats:
        """H_c[s, b] = P(s | b) for each channel c. Shape (C, S, B)."""
        return read_only(signal_laws.group_channels(self.signals)[1])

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
        return read_only(means_by_signal(self.rewards, self.signals))

    @cached_property
    def digest(self) -> str:
        """A hash of the game's numbers and of its stakes' titles, whatever its other names."""
        head = repr((self.signals.shape, self.reward_noise, *self.stakes)).encode()
        numbers = self.reward_terms.tobytes() + self.signals.tobytes()
        return hashlib.sha256(head + numbers + self.budget.tobytes() * self.has_budget).hexdigest()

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
            self.reward_terms, signal_laws.Laws(laws), **{**self.details(), "signal_names": names}
        )

    def to_dict(self) -> dict[str, Any]:
        """The keys of a game file, as plain data that `load_game` takes back."""
        literal = may_be_rounded(self.signals)
        with suppress(InputError):
            if literal.any() and np.array_equal(
                Game(self.reward_terms, self.signals, stakes=self.stakes).signals, self.signals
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
        keys = {key: value for key, value in self.details().items() if key != "stakes"}
        return keys | {"rewards": self.written_rewards(), "signals": signals}

    def written_rewards(self) -> list[list[float | str]]:
        """The A×B rewards as a game file has them: numbers, or formulas where stakes count."""
        if not self.stakes:
            return list(self.rewards.tolist())
        titles = (CONSTANT, *self.stakes)
        return [
            [write_formula(dict(zip(titles, cell, strict=True))) for cell in row]
            for row in self.reward_terms.transpose(1, 2, 0).tolist()
        ]

    def details(self) -> dict[str, Any]:
        """The keywords that `Game` takes besides `reward_terms` and `signals`, as plain data."""
        shares = zip(self.action_names, self.budget.tolist(), strict=True)
        optional = {
            "stakes": list(self.stakes),
            "budget": {action: share for action, share in shares if share < np.inf},
        }
        return {
            "name": self.name,
            "actions": list(self.action_names),
            "outcomes": list(self.outcome_names),
            "signal_names": list(self.signal_names),
            "reward_noise": self.reward_noise,
        } | {key: value for key, value in optional.items() if value}

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Game is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Game is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        rewards = self.reward_terms if self.stakes else self.rewards
        return partial(Game, **self.details()), (rewards, signal_laws.Laws(self.signals))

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
