"""An estimate in plain words: what is known, what is not, and what exploring would settle."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from pobe_agents.estimation.quantity import Bounds, Quantity
from pobe_agents.report.number_format import number
from pobe_gym import Game
from pobe_gym.arrays import Floats
from pobe_gym.inputs.checks import printable

if TYPE_CHECKING:
    from pobe_agents.estimation.estimate import Estimate

_SHARES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_USUAL_SHARE = 0.02
_POWER = 1.4  # A gain of this many margins is found in four logs out of five.
_FACTORS = (1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30)


def in_words(found: Estimate, gain: Quantity, chances: Floats) -> str:
    """The account, in paragraphs."""
    reward = Bounds(found.low, found.high, found.value, found.unknown_share)
    assumption = (
        f" This assumes that unseen rows are like seen ones, within a factor of {found.odds:g} in "
        "the odds."
    )
    paragraphs = [
        f"The policy acts differently from the log on {_percent(found.changed_share)} of its "
        f"{found.rows:,} rows. With 95% confidence, its mean reward is {_range(reward)}, and its "
        f"gain over the logged actions is {_range(found.gain)}. {_verdict(found.gain)}"
        + (assumption if found.odds < math.inf else ""),
        " ".join(filter(None, [_unknown(found), _assumed(found)])),
        _exploring(found, gain, chances),
        " ".join(found.notes),
    ]
    return "\n\n".join(textwrap.fill(printable(text), 96) for text in paragraphs if text)


def _range(bounds: Bounds) -> str:
    step = (bounds.high - bounds.low) / 10
    if step <= 1e-12 * abs(bounds.high):
        return f"exactly {number(bounds.low)}"
    ends = f"between {number(bounds.low, 3, step)} and {number(bounds.high, 3, step)}"
    return ends if bounds.value is None else f"about {number(bounds.value, 3, step)} ({ends})"


def _percent(share: float) -> str:
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "less than 0.1%" if share < 0.5 else "more than 99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def _verdict(gain: Bounds) -> str:
    if gain.low > 0 or gain.high < 0:
        return f"So it is {'better' if gain.low > 0 else 'worse'} than the logged actions."
    if gain.low == 0 or gain.high == 0:
        return f"So it is no {'worse' if gain.low == 0 else 'better'} than the logged actions."
    return "So the log does not show whether it is better or worse."


def _unknown(found: Estimate) -> str:
    sentences = []
    if found.unknown_share:
        sentences.append(
            f"On {_percent(found.unknown_share)} of the rows, the log could never have shown what "
            "the policy earns, because no action that shows it had a known chance there. More "
            "rows of the same kind would not narrow that."
        )
    if found.missing_share:
        sentences.append(
            f"On {_percent(found.missing_share)} of the rows, the signal is lost or still open. "
            "The bounds allow for any signal there, since bad news may come sooner or later than "
            "good news."
        )
    if not sentences and found.value is None:
        return "Some rows had so small a chance of being shown that they count as unseen."
    return " ".join(sentences)


def _assumed(found: Estimate) -> str:
    """The weakest assumption that would give a verdict, if the log alone gives none."""
    free = found.under(math.inf)[1]
    if free.value is not None or not free.low < 0 < free.high:
        return ""
    for factor in reversed(_FACTORS):
        gain = found.under(factor)[1]
        if gain.low > 0 or gain.high < 0:
            return (
                f"If unseen rows are like seen ones, within a factor of {factor:g} in the odds, "
                f"then the policy is {'better' if gain.low > 0 else 'worse'}. The log cannot "
                "check that."
            )
    return "Even if unseen rows are just like seen ones, there is no verdict."


def _exploring(found: Estimate, gain: Quantity, chances: Floats) -> str:
    """It goes by the model's guess at the gain, as there is nothing better before exploring."""
    is_settled = not found.gain.low < 0 < found.gain.high
    if is_settled and not found.gain.unknown_share:
        return ""
    guess = gain.guess()
    for share in (_USUAL_SHARE,) if is_settled else _SHARES:
        width, lasting = gain.expected_width(_explored(found.game, chances, share))
        needed, room = _POWER * (width - lasting) / 2, abs(guess) - lasting / 2
        if needed < room:
            break
    if lasting > 1e-6 * width and (room <= 0 or is_settled):
        return (
            "No share of random exploring would settle the gain: in this game, even all the "
            f"signals together leave a range of about {number(lasting, 2)}."
        )
    advice = (
        f"If each action that shows something had a chance of at least {_percent(share)}, and "
        f"every signal came, a log of this size would bound the gain to about "
        f"±{number(width / 2, 2)}."
    )
    hope = f"A model of the seen rows guesses a gain of {number(guess, 2)}"
    if is_settled:
        return f"Random exploring would show the rest. {advice}"
    if needed < room:
        return f"Random exploring would probably settle it. {advice} {hope}."
    times = min(needed / max(room, 1e-300), 30) ** 2
    return (
        f"Random exploring alone would probably not settle it. {advice} {hope}, and to show that "
        f"would take {'over' if times == 900 else 'about'} {number(times, 2)} times as many rows."
    )


def _explored(game: Game, chances: Floats, share: float) -> Floats:
    """The chances with at least `share` for each action whose signal depends on the outcome."""
    least = np.ptp(game.signals, axis=1).any(axis=1) * share
    least /= max(least.sum(), 1)
    spare = np.maximum(chances - least, 0)
    totals = np.maximum(spare.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(least + spare / totals * (1 - least.sum()))
