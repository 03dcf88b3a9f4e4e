"""The figures of a record's report."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pobe_agents.records.audit import Audit
from pobe_agents.report.style import COLOURS, in_full, label
from pobe_gym.arrays import Ints

_POINTS, _MOST_PANELS = 500, 6
_MOST_GROUPS, _SMALLEST_GROUP = 25, 30


def _panels(audit: Audit, count: int) -> tuple[Figure, list[Any]]:
    columns = min(count, 2)
    rows = -(-count // columns)
    figure = Figure(figsize=(9, 2.9 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in panels:
        axes.set(xlabel="decisions", xlim=(0, len(audit.actions)))
        in_full(axes.xaxis)
        in_full(axes.yaxis)
        for period in audit.periods[1:]:
            axes.axvline(period.start, color="#999999", linewidth=0.8, linestyle=":")
    return figure, panels


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _shown_rounds(audit: Audit) -> Ints:
    return np.unique(np.linspace(0, len(audit.actions) - 1, _POINTS).astype(np.int64))


def reward_figure(audit: Audit) -> Figure:
    """The total reward: the range that the signals leave, what is expected, and the floor."""
    figure, (axes,) = _panels(audit, 1)
    rounds = _shown_rounds(audit)
    least, most, expected = (p.cumsum()[rounds] for p in (audit.least, audit.most, audit.expected))
    axes.fill_between(rounds + 1, least, most, color=COLOURS[0], alpha=0.2, label="still possible")
    axes.plot(rounds + 1, least, color=COLOURS[0], label="at least")
    if np.isfinite(expected).all():
        axes.plot(rounds + 1, expected, color=COLOURS[1], linestyle="--", label="expected")
    axes.plot(rounds[-1] + 1, audit.floor, "o", color="black", clip_on=False, label="floor")
    axes.set_ylabel("total reward")
    return _with_legend(figure)


def signal_figure(audit: Audit) -> Figure | None:
    """For the commonest actions, each signal's share as it was predicted and as it came.

    Decisions that are still open widen the observed share to a range. Leaving them out would
    mislead, because some signals come sooner than others.
    """
    game, pairs = audit.game, []
    counts = np.bincount(audit.actions, minlength=game.n_actions)
    for action in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        heard = audit.signals[(audit.actions == action) & (audit.signals >= 0)]
        gives = np.flatnonzero(game.signals[action].any(axis=0))
        gives = gives[np.argsort(-np.bincount(heard, minlength=game.n_signals)[gives])]
        pairs += [(action, signal) for signal in gives[1:4]]  # The commonest is what they leave.
    if not pairs:
        return None
    figure, panels = _panels(audit, min(len(pairs), _MOST_PANELS))
    for axes, (action, signal) in zip(panels, pairs, strict=False):
        rows = np.flatnonzero(audit.actions == action)
        groups = np.array_split(rows, np.clip(len(rows) // _SMALLEST_GROUP, 1, _MOST_GROUPS))
        chances = audit.beliefs @ game.signals[action, :, signal]
        middles, seen, unknown, predicted = (
            np.array([values[group].mean() for group in groups])
            for values in (
                np.arange(len(chances)),
                audit.signals == signal,
                audit.signals < 0,
                chances,
            )
        )
        axes.plot(middles, seen, "o", color=COLOURS[0], markersize=4, label="observed")
        if unknown.any():
            wide = {"color": COLOURS[0], "alpha": 0.25, "linewidth": 4, "label": "still possible"}
            axes.vlines(middles, seen, seen + unknown, **wide)
        if np.isfinite(predicted).any():
            axes.plot(middles, predicted, ".--", color=COLOURS[1], label="predicted")
        names = label(game.signal_names[signal], 24), label(game.action_names[action], 24)
        axes.set(title="{} after {}".format(*names), ylabel="share", ylim=(0, None))
    return _with_legend(figure)


def budget_figure(audit: Audit) -> Figure | None:
    """How often each action with a budget has been taken, and how often it might have been."""
    limited = np.isfinite([period.game.budget for period in audit.periods]).any(axis=0)
    if not limited.any():
        return None
    figure, panels = _panels(audit, min(int(limited.sum()), _MOST_PANELS))
    rounds = _shown_rounds(audit)
    for axes, action in zip(panels, np.flatnonzero(limited).tolist(), strict=False):
        spent, limit = audit.budget_use(action)
        axes.plot(rounds + 1, spent[rounds], color=COLOURS[0], label="taken")
        axes.plot(rounds + 1, limit[rounds], color="black", linestyle="--", lw=1, label="limit")
        axes.set(title=label(audit.game.action_names[action]), ylabel="times", ylim=(0, None))
    return _with_legend(figure)
