"""An episode so far, as text or as a picture."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pobe_gym import envelopes
from pobe_gym.arrays import Ints
from pobe_gym.envelopes.regrets import episode_regrets
from pobe_gym.games import Game
from pobe_gym.inputs.checks import printable

_BARS = 6
_SIZE = (800, 400)
_INK, _FAINT, _TRACK, _BLUE, _ORANGE = "#1a1a1a", "#666666", "#e8e8e8", "#0072b2", "#e69f00"


class _Bar(NamedTuple):
    label: str
    value: float
    share: float


class _Scene(NamedTuple):
    title: str
    rounds: list[tuple[str, ...]]
    panels: dict[str, list[_Bar]]


def render(
    mode: str,
    game: Game,
    pair_counts: Ints,
    signal_counts: Ints,
    recent: Sequence[tuple[int, int, int, float]],
    total: float,
) -> Any:
    """Text for "ansi", or else a (400, 800, 3) frame of bytes."""
    scene = _scene(game, pair_counts, signal_counts, recent, total)
    return _text(scene) if mode == "ansi" else _frame(scene)


def _scene(
    game: Game,
    pairs: Ints,
    signals: Ints,
    recent: Sequence[tuple[int, int, int, float]],
    total: float,
) -> _Scene:
    t = int(signals.sum())
    rounds: list[tuple[str, ...]] = [("round", "action", "signal", "outcome*", "reward*")]
    for number, (a, b, s, reward) in enumerate(recent, t - len(recent) + 1):
        names = (game.action_names[a], game.signal_names[s], game.outcome_names[b])
        rounds.append((str(number), *(printable(name, 12) for name in names), f"{reward:.4g}"))
    shares = signals / max(t, 1)
    commonest = np.sort(np.argsort(-shares, kind="stable")[:_BARS])
    frequencies = [_Bar(printable(game.signal_names[s], 12), *shares[[s, s]]) for s in commonest]
    if game.stakes:  # There are no envelopes and no range of rewards, so the bar stays empty.
        rewards = [_Bar("average", total / max(t, 1), 0.0)]
    else:
        rewards = _levels(game, pairs, signals)
    title = f"{printable(game.name, 40)}, round {t}"
    return _Scene(title, rounds, {"signal frequencies": frequencies, "reward per round*": rewards})


def _levels(game: Game, pairs: Ints, signals: Ints) -> list[_Bar]:
    """The average reward so far, and the envelopes."""
    levels = {}
    if t := int(signals.sum()):
        scores = episode_regrets(game, pairs, signals)
        levels["average"] = average = scores["avg_reward"]
        for name in ("Bayes", "POBE", "convex"):
            levels[name] = average + scores.get(f"{name.lower()}_regret", np.nan) / t
    levels["value"] = envelopes.value(game)
    return [
        _Bar(name, level, float(np.clip((level - game.reward_floor) / game.reward_span, 0, 1)))
        for name, level in levels.items()
        if np.isfinite(level)
    ]


def _text(scene: _Scene) -> str:
    lines = [scene.title, *("".join(f"{cell:<14}" for cell in row) for row in scene.rounds)]
    for heading, bars in scene.panels.items():
        lines += ["", heading]
        lines += [f"{b.label:<13}{'#' * round(30 * b.share):.<30} {b.value:.3f}" for b in bars]
    return "\n".join(line.rstrip() for line in [*lines, "* hidden from the player", ""])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _frame(scene: _Scene) -> Any:
    image = Image.new("RGB", _SIZE, "white")
    pen, font = ImageDraw.Draw(image), _font(13)
    pen.text((20, 12), scene.title, _INK, _font(20))
    for line, row in enumerate(scene.rounds):
        for x, cell in zip((20, 85, 190, 280, 385), row, strict=True):
            pen.text((x, 56 + 23 * line), cell, _INK if line else _FAINT, font)
    for top, (heading, bars) in zip((56, 225), scene.panels.items(), strict=True):
        pen.text((470, top), heading, _FAINT, font)
        for line, bar in enumerate(bars, 1):
            y = top + 23 * line
            colour = _ORANGE if top > 56 and bar.label == "average" else _BLUE
            pen.text((470, y), bar.label, _INK, font)
            pen.rectangle((565, y + 1, 725, y + 15), _TRACK)
            pen.rectangle((565, y + 1, 565 + 160 * bar.share, y + 15), colour)
            pen.text((733, y), f"{bar.value:.3g}", _INK, font)
    pen.text((20, 372), "* hidden from the player", _FAINT, font)
    return np.array(image)
