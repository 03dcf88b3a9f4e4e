"""Wrappers that install an opponent. Each takes the arguments of the opponent's spec."""

from typing import Any

import gymnasium as gym

from pobe_gym.inputs.files import FilePath
from pobe_gym.inputs.settings import never_set
from pobe_gym.inputs.specs import Spec
from pobe_gym.wrappers.single import RecordedWrapper

_Env = gym.Env[Any, Any]


@never_set(
    *("q", "concentration", "strategies", "period", "growth", "start", "end", "rounds"),
    *("probabilities", "window", "rate", "outcomes", "path", "column", "header", "true"),
    remedy="assign env.unwrapped.opponent",
)
class _Adversary(RecordedWrapper):
    def __init__(self, env: _Env, name: str, **arguments: Any) -> None:
        super().__init__(env, **arguments)
        self.world.opponent = Spec(name, arguments)


class StationaryAdversary(_Adversary):
    """Independent draws from q; with no q, from one drawn at each reset."""

    def __init__(self, env: _Env, q: Any = None, concentration: float = 1) -> None:
        super().__init__(env, "stationary", q=q, concentration=concentration)


class SwitchingAdversary(_Adversary):
    """The mixes in a cycle, phase k lasting period·growth^k rounds."""

    def __init__(
        self, env: _Env, strategies: Any = None, period: int = 100, growth: float = 2
    ) -> None:
        super().__init__(env, "switching", strategies=strategies, period=period, growth=growth)


class DriftingAdversary(_Adversary):
    """A mix that moves in a straight line from `start` to `end`, and then stays."""

    def __init__(self, env: _Env, start: Any = None, end: Any = None, rounds: int = 1000) -> None:
        super().__init__(env, "drifting", start=start, end=end, rounds=rounds)


class CoinFlipAdversary(_Adversary):
    """One toss at each reset picks the mix for the whole episode."""

    def __init__(self, env: _Env, strategies: Any = None, probabilities: Any = None) -> None:
        super().__init__(env, "coin_flip", strategies=strategies, probabilities=probabilities)


class ReactiveAdversary(_Adversary):
    """The outcome worst for the player's last `window` actions."""

    def __init__(self, env: _Env, window: int = 20) -> None:
        super().__init__(env, "reactive", window=window)


class BestResponseAdversary(_Adversary):
    """The outcome worst for the player's mix, which `step` can judge only by recent actions."""

    def __init__(self, env: _Env, window: int = 20) -> None:
        super().__init__(env, "best_response", window=window)


class LearnerAdversary(_Adversary):
    """Exponential weights on the player's losses."""

    def __init__(self, env: _Env, rate: float | None = None) -> None:
        super().__init__(env, "learner", rate=rate)


class ReplayAdversary(_Adversary):
    """Recorded outcomes, as a list, a table or a file; the episode ends with them."""

    def __init__(
        self,
        env: _Env,
        outcomes: Any = None,
        path: FilePath | None = None,
        column: str | int | None = None,
        header: bool | None = None,
        true: str | None = None,
    ) -> None:
        reading = {"column": column, "header": header, "true": true}
        super().__init__(env, "replay", outcomes=outcomes, path=path, **reading)
