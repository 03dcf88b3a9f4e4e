"""The games of Mannor and Shimkin (2003), and one made from them."""

import numpy as np

from pobe_gym.games.game import Game

_LINKS = ["link 1", "link 2", "link 3"]
_LINKS_UP = [f"{link} up" for link in _LINKS]
_HINTS = ["a", {"a": 0.5, "b": 0.5}, "b"]


def treatment() -> Game:
    """Two treatments for two diseases; only the second shows whether it worked.

    Source: Mannor and Shimkin (2003), section 1.
    """
    return Game.from_feedback(
        [["a", "a"], ["b", "c"]],
        np.eye(2),
        name="Treatment",
        actions=["treatment 1", "treatment 2"],
        outcomes=["disease A", "disease B"],
    )


def routing() -> Game:
    """One of three links is up, and the router hints which with one bit.

    Source: Mannor and Shimkin (2003), section 3.3.
    """
    return Game.from_feedback(
        [_HINTS] * 3, np.eye(3), name="Routing", actions=_LINKS, outcomes=_LINKS_UP
    )


def probe_routing() -> Game:
    """Routing in which only a probe, which earns nothing, gets the router's hint.

    Source: this project's variant of Mannor and Shimkin (2003), section 3.3.
    """
    return Game.from_feedback(
        [["blank"] * 3] * 3 + [_HINTS],
        np.eye(4, 3),
        name="Probe routing",
        actions=[*_LINKS, "probe"],
        outcomes=_LINKS_UP,
    )
