"""The facts about a game, in plain words."""

import textwrap
from typing import Any

import numpy as np

from pobe_agents.report.number_format import number
from pobe_gym.inputs.checks import printable

_LISTED = 8


def in_words(facts: dict[str, Any]) -> str:
    """The facts of `analyse` as a few paragraphs."""
    sizes = ", ".join(f"{len(facts[key])} {key}" for key in ("actions", "outcomes", "signals"))
    free = "do not affect" if facts["channels"] == 1 else "affect"
    paragraphs = [
        f"{facts['name']}: {sizes}. The opponent draws outcomes from a mix q. The player's actions "
        f"{free} the signals, which show {facts['rank'] - 1} of the {len(facts['outcomes']) - 1} "
        "dimensions of q.",
        *_case_paragraphs(facts),
    ]
    if not facts["stakes"]:
        parts = _class_paragraph, _action_paragraph, _envelope_paragraph, _proxy_paragraph
        paragraphs += [part(facts) for part in parts]
    paragraphs += _agent_paragraphs(facts)
    paragraphs += [f"Warning: {warning}." for warning in facts.get("warnings", ())]
    return "\n\n".join(textwrap.fill(printable(paragraph), 90) for paragraph in paragraphs)


def _names(facts: dict[str, Any], actions: list[int], joint: str = ", ") -> str:
    more = f" and {len(actions) - _LISTED} more" if len(actions) > _LISTED else ""
    return joint.join(f'"{facts["actions"][action]}"' for action in actions[:_LISTED]) + more


def _mix(q: list[float], names: list[str]) -> str:
    """Its shares; those of a long mix by name, and only the largest."""
    shares = [f"{share:.3g}" for share in q]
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


def _case_paragraphs(facts: dict[str, Any]) -> list[str]:
    found = []
    if facts["stakes"]:
        found.append(
            f"The rewards depend on each row's {', '.join(facts['stakes'])}. The game's class, its "
            "value and its envelopes need one fixed table, so they are left out; game.at(row) "
            "gives the table of one row."
        )
    if facts["budget"]:
        limits = (f'"{name}" to {100 * share:.3g}%' for name, share in facts["budget"].items())
        ignored = "" if facts["stakes"] else " What follows takes no account of it."
        found.append(f"The budget limits {' and '.join(limits)} of the rounds.{ignored}")
    return found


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
        f"There are four classes: trivial, easy, hard and hopeless. The game is {kind}: {why}. "
        "Against the best fixed action, expect worst-case regret "
        f"of order {facts['regret_rate']} in T rounds."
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
    text += f"the mix {_mix(facts['maximin'], facts['actions'])} earns that with no signals. "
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


def _agent_paragraphs(facts: dict[str, Any]) -> list[str]:
    headings = {
        "fits": "Agents that fit",
        "context": "Agents that fit, and read a row's columns",
        "privileged": "Only with the hidden reward or outcome",
    }
    grouped: dict[str, list[str]] = {verdict: [] for verdict in headings}
    for name, verdict in facts["agents"].items():
        reads_rows = verdict == "fits" and name in facts["context_agents"]
        grouped.setdefault("context" if reads_rows else verdict, []).append(name)
    return [
        f"{headings[verdict]}: {', '.join(names)}."
        if verdict in headings
        else f"Not {', '.join(names)}: {verdict}."
        for verdict, names in grouped.items()
        if names
    ]
