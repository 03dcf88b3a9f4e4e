"""What `pobe analyze` finds out about a game, as data."""

from typing import Any

import numpy as np

from pobe_agents.players.fit import verdicts
from pobe_agents.registry import AGENTS
from pobe_gym import Game, UnfitGameError, classify, envelopes
from pobe_gym.analysis.gap import widest_gap
from pobe_gym.analysis.proxy import find_misranking
from pobe_gym.arrays import Floats, normalised, plain

RATES = {"trivial": "0", "easy": "√T", "hard": "T^(2/3)", "hopeless": "T"}
_SOLVER_ERROR = 1e-7


def best_pobe_exponent(game: Game) -> float | None:
    """The exponent of T in the best known bound on POBE regret; `None` if no regret is needed."""
    kind = classify(game).kind
    if kind == "trivial" or len(game.visible_basis) == 1:
        return None
    return 1 / 2 if kind == "easy" or len(game.channels) == 1 else 2 / 3


def analyse(game: Game) -> dict[str, Any]:
    """Everything that `pobe analyze` says, as data fit for JSON. Actions are indices.

    The lists of pairs are `None` in a game with too many to go through. A game with stakes has
    none of the facts that need one fixed table of rewards.
    """
    agents, shares = verdicts(game), zip(game.action_names, game.budget, strict=True)
    facts = {
        "name": game.name,
        "actions": game.action_names,
        "outcomes": game.outcome_names,
        "signals": game.signal_names,
        "channels": len(game.channels),
        "rank": len(game.visible_basis),
        "stakes": game.stakes,
        "budget": {action: share for action, share in shares if np.isfinite(share)},
        **({} if game.stakes else _facts_of_the_rewards(game)),
        "agents": agents,
        "context_agents": [name for name in agents if getattr(AGENTS[name], "takes_context", 0)],
    }
    return dict(plain(facts))


def _facts_of_the_rewards(game: Game) -> dict[str, Any]:
    geometry = classify(game)

    def witness(found: Any) -> dict[str, Any] | None:
        return dict(found._asdict(), q=_without_solver_error(found.q, game)) if found else None

    return {
        "kind": geometry.kind,
        "regret_rate": RATES[geometry.kind],
        "pobe_regret_exponent": best_pobe_exponent(game),
        "value": envelopes.value(game),
        "reward_range": game.reward_span,
        "maximin": _without_solver_error(envelopes.maximin(game), game),
        "pareto": geometry.pareto,
        "degenerate": geometry.degenerate,
        "dominated": geometry.dominated,
        "duplicates": geometry.duplicates,
        **_pairs(game),
        "pobe_gap": witness(widest_gap(game)),
        "estimate_misranks": witness(find_misranking(game)),
        "warnings": geometry.warnings,
    }


def _without_solver_error(mix: Floats, game: Game) -> Floats:
    """The mix without shares too small to move a reward. Beside a ruinous loss, tiny ones do."""
    spreads = np.abs(game.rewards - np.quantile(game.rewards, 0.5, method="higher"))
    usual = np.quantile(spreads[spreads > 0], 0.25, method="lower") if spreads.any() else 1
    mix = np.asarray(mix)
    return normalised(np.where(mix * game.reward_span > _SOLVER_ERROR * usual, mix, 0.0))


def _pairs(game: Game) -> dict[str, Any]:
    keys = "neighbours", "not_locally_observable", "not_observable"
    try:
        pairs = classify(game).neighbourhoods
    except UnfitGameError:
        return dict.fromkeys(keys)
    not_local = [pair for pair, around in pairs.items() if not around.local]
    hidden = [pair for pair, around in pairs.items() if not around.observable]
    return dict(zip(keys, (list(pairs), not_local, hidden), strict=True))
