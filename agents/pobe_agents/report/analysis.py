"""A game explained, as data and in plain words."""

import textwrap
from importlib.util import find_spec
from typing import Any

import numpy as np

from pobe_agents.players.approachability import fit as paper
from pobe_agents.players.published import fit as published
from pobe_agents.registry import AGENTS
from pobe_agents.report.digits import number
from pobe_gym import Game, UnfitGameError, classify, envelopes
from pobe_gym.analysis.gap import widest_gap
from pobe_gym.analysis.proxy import find_misranking
from pobe_gym.arrays import plain
from pobe_gym.errors import MissingExtraError
from pobe_gym.inputs.checks import printable

RATES = {"trivial": "0", "easy": "√T", "hard": "T^(2/3)", "hopeless": "T"}
_NEED_ARGUMENTS = ("fixed", "sb3")
_LISTED = 8


def best_pobe_exponent(game: Game) -> float | None:
    """The exponent of T in the best known bound on POBE regret; `None` if no regret is needed."""
    kind = classify(game).kind
    if kind == "trivial" or len(game.visible_basis) == 1:
        return None
    return 1 / 2 if kind == "easy" or len(game.channels) == 1 else 2 / 3


def analyse(game: Game) -> dict[str, Any]:
    """Everything that `pobe analyze` says, as data fit for JSON. Actions are indices.

    The lists of pairs are `None` in a game with too many to go through.
    """
    geometry = classify(game)
    kind, gap, misranking = geometry.kind, widest_gap(game), find_misranking(game)
    facts = {
        "name": game.name,
        "actions": game.action_names,
        "outcomes": game.outcome_names,
        "signals": game.signal_names,
        "channels": len(game.channels),
        "rank": len(game.visible_basis),
        "kind": kind,
        "regret_rate": RATES[kind],
        "pobe_regret_exponent": best_pobe_exponent(game),
        "value": envelopes.value(game),
        "reward_range": game.reward_span,
        "maximin": envelopes.maximin(game),
        "pareto": geometry.pareto,
        "degenerate": geometry.degenerate,
        "dominated": geometry.dominated,
        "duplicates": geometry.duplicates,
        **_pairs(game),
        "pobe_gap": gap and gap._asdict(),
        "estimate_misranks": misranking and misranking._asdict(),
        "agents": _fits(game),
        "warnings": geometry.warnings,
    }
    return dict(plain(facts))


def _pairs(game: Game) -> dict[str, Any]:
    keys = "neighbours", "not_locally_observable", "not_observable"
    try:
        pairs = classify(game).neighbourhoods
    except UnfitGameError:
        return dict.fromkeys(keys)
    not_local = [pair for pair, around in pairs.items() if not around.local]
    hidden = [pair for pair, around in pairs.items() if not around.observable]
    return dict(zip(keys, (list(pairs), not_local, hidden), strict=True))


def _fits(game: Game) -> dict[str, str]:
    """For each agent that needs only a game: "fits", "privileged", or why it cannot play.

    No agent is built, or even imported. Those that declare no limits fit any game.
    """
    declared, verdicts = paper.verdicts(game) | published.verdicts(game), {}
    for name, target in AGENTS.data.items():
        if name in _NEED_ARGUMENTS or ".contextual." in str(target):
            continue
        verdicts[name] = declared.get(name, "fits")
        if ".rl." in str(target) and not find_spec("stable_baselines3"):
            verdicts[name] = str(MissingExtraError.of("this agent", "rl"))
    return verdicts


def in_words(facts: dict[str, Any]) -> str:
    """The facts of `analyse` as a few paragraphs."""
    sizes = ", ".join(f"{len(facts[key])} {key}" for key in ("actions", "outcomes", "signals"))
    free = "do not affect" if facts["channels"] == 1 else "affect"
    paragraphs = [
        f"{facts['name']}: {sizes}. The player's actions {free} the signals, which show "
        f"{facts['rank'] - 1} of the {len(facts['outcomes']) - 1} dimensions of q.",
        _class_paragraph(facts),
        _action_paragraph(facts),
        _envelope_paragraph(facts),
        _proxy_paragraph(facts),
        *_agent_paragraphs(facts["agents"]),
        *(f"Warning: {warning}." for warning in facts["warnings"]),
    ]
    return "\n\n".join(textwrap.fill(printable(paragraph), 90) for paragraph in paragraphs)


def _names(facts: dict[str, Any], actions: list[int], joint: str = ", ") -> str:
    more = f" and {len(actions) - _LISTED} more" if len(actions) > _LISTED else ""
    return joint.join(f'"{facts["actions"][action]}"' for action in actions[:_LISTED]) + more


def _mix(q: list[float], names: list[str]) -> str:
    """Its shares; those of a long mix by name, and only the largest."""
    shares = [f"{share:.3g}" for share in np.round(q, 14)]
    if len(q) > _LISTED:
        used = [
            place for place in np.argsort(np.negative(q), kind="stable") if shares[place] != "0"
        ]
        more = ["…"] * (len(used) > _LISTED)
        shares = [f'{shares[place]} on "{names[place]}"' for place in used[:_LISTED]] + more
    return f"({', '.join(shares)})"


def _reward(facts: dict[str, Any], reward: float, change: float = np.inf) -> str:
    """A reward, with digits enough to show where it lies in their range, and a `change`."""
    scale = min(facts["reward_range"], change)
    return number(reward if abs(reward) > 1e-14 * min(scale, 100) else 0, 4, scale / 1000)


def _class_paragraph(facts: dict[str, Any]) -> str:
    kind = facts["kind"]
    if kind == "trivial":
        return (
            f"The game is trivial: {_names(facts, facts['pareto'])} is always best, so regret is 0."
        )
    why = "wherever two actions tie for best, the actions that are best there can tell them apart"
    if kind != "easy" and facts["neighbours"] is None:
        why = "only a worse action can compare some two best ones"
        why = why if kind == "hard" else "no signal can compare some two best actions"
    elif kind != "easy":
        pair = (facts["not_observable"] or facts["not_locally_observable"])[0]
        why = f"where {_names(facts, pair, ' and ')} tie for best, " + (
            "only playing a worse action tells them apart"
            if kind == "hard"
            else "no signal tells how far one is ahead of the other"
        )
    return (
        f"The game is {kind}: {why}. Against the best fixed action, expect worst-case regret "
        f"of order {facts['regret_rate']}."
    )


def _action_paragraph(facts: dict[str, Any]) -> str:
    headings = {
        "pareto": "Best for some q",
        "degenerate": "Best only in a tie",
        "dominated": "Never best",
    }
    parts = [
        f"{text}: {_names(facts, facts[key])}." for key, text in headings.items() if facts[key]
    ]
    parts += [f"Same rewards: {_names(facts, group)}." for group in facts["duplicates"][:_LISTED]]
    return " ".join(parts)


def _envelope_paragraph(facts: dict[str, Any]) -> str:
    text = f"The value is {_reward(facts, facts['value'])}: "
    text += f"the mix {_mix(facts['maximin'], facts['actions'])} earns that blind. "
    if (gap := facts["pobe_gap"]) is None:
        return text + "The POBE equals the Bayes envelope at every q."
    width = gap["bayes"] - gap["pobe"]
    bayes, pobe = (_reward(facts, gap[key], width) for key in ("bayes", "pobe"))
    q = _mix(gap["q"], facts["outcomes"])
    rate = {None: "0", 1 / 2: "√T", 2 / 3: "T^(2/3)"}[facts["pobe_regret_exponent"]]
    return text + (
        f"The POBE falls below the Bayes envelope by up to {number(width, 4)}: at "
        f"q = {q}, knowing q is worth {bayes}, but the signals secure {pobe}. "
        f"Regret against the POBE can be kept to order {rate}."
    )


def _proxy_paragraph(facts: dict[str, Any]) -> str:
    if (wrong := facts["estimate_misranks"]) is None:
        return (
            "The environment's default reward is the fixed table of estimates, which ranks the "
            "actions rightly at every q."
        )
    q = _mix(wrong["q"], facts["outcomes"])
    return (
        "The environment's default reward is inferred from the signals so far, because the fixed "
        f'table of reward="estimate" can mislead: at q = {q} it pays '
        f"{_names(facts, [wrong['preferred']])} no less than {_names(facts, [wrong['best']])}, "
        f"which truly earns {number(wrong['loss'], 4)} more."
    )


def _agent_paragraphs(verdicts: dict[str, str]) -> list[str]:
    grouped: dict[str, list[str]] = {}
    for name, verdict in verdicts.items():
        grouped.setdefault(verdict, []).append(name)
    headings = {"fits": "Agents that fit", "privileged": "Only with the hidden reward or outcome"}
    return [
        f"{headings[verdict]}: {', '.join(names)}."
        if verdict in headings
        else f"Not {', '.join(names)}: {verdict}."
        for verdict, names in grouped.items()
    ]
