"""What an agent declares about itself, and what holds where it declares nothing."""

import inspect
from typing import Any, NamedTuple


class Traits(NamedTuple):
    """An agent's attributes of these names, or else these defaults.

    Attributes:
        privileged: It is told the true reward.
        needs_outcome: Being privileged, it is told the outcome too.
        pretrained: It learnt before the run.
        shares_mix: It has a `policy()` that an opponent may be shown, because that mix does not
            already depend on this round's random draw.
        takes_context: Its `act` has a parameter for the context: one of that name, or one that
            has no default.
        takes_stakes: It reads each row's stakes.
        keeps_ids: Its `act` and `observe` only stand for its `decide` and `learn`.
        is_compiled: The compiled loop may stand in for its `act` and `observe`.
        owns_loop: It has `play_episode`.
        prepares: It has `prepare`, to be called with the opponent before the run.
    """

    privileged: bool = False
    needs_outcome: bool = False
    pretrained: bool = False
    shares_mix: bool = False
    takes_context: bool = False
    takes_stakes: bool = False
    keeps_ids: bool = False
    is_compiled: bool = False
    owns_loop: bool = False
    prepares: bool = False


def traits_of(agent: Any) -> Traits:
    """The traits of any agent. Those that its methods show need no declaring."""
    names = Traits._fields
    shown = {
        "needs_outcome": getattr(agent, "privileged", False)
        and hasattr(agent, "observe")
        and "outcome" in inspect.signature(agent.observe).parameters,
        "shares_mix": hasattr(agent, "act") and callable(getattr(agent, "policy", None)),
        "takes_context": hasattr(agent, "act") and _has_context_parameter(agent.act),
        "owns_loop": hasattr(agent, "play_episode"),
        "prepares": hasattr(agent, "prepare") and hasattr(agent, "pretrained"),
    }
    return Traits(*(bool(getattr(agent, name, shown.get(name, False))) for name in names))


def _has_context_parameter(act: Any) -> bool:
    first = next(iter(inspect.signature(act).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.name == "context" or first.default is first.empty
