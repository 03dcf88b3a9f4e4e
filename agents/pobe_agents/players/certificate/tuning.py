"""The learner's tuned constants. `scripts/certificate_ablation.py` switches off each part here."""

from typing import NamedTuple


class Tuning(NamedTuple):
    """Compiled code takes these as arguments, so a change to one needs no compiling.

    t counts the signals so far. The proof holds for any positive, finite values with
    `least_share` ≤ `most_share` < 1.
    """

    # The belief.
    hazard: float = 0.2  # Over t: the weight that a round moves to the longest memory.
    hazard_ratio: float = 0.36  # The same for each shorter memory, as a part of the one before.
    relapse: float = 0.32  # Over a memory's span: the part of its weight that a round gives back.
    projects: bool = True  # Whether an estimate is moved back towards the simplex.
    block: float = 0.1  # Times √t: the signals between two updates of the belief.

    # The choice.
    doubt: float = 0.8  # Times a lead's variance. At 1, it checks for longer than that pays.
    tests: bool = True  # Whether it plays other actions for their information.
    blur: float = 0.25  # In standard errors: the lead at which a rival's weight is 1/e.

    # Hedge.
    rate: float = 0.25  # Over the mixability gaps. It is low, as the belief follows a clear leader.
    exploration: float = 0.7  # Times the design, and Hedge's regret bound per round.
    least_exploration: float = 0.06  # The same whoever plays, so that `floor` keeps closing in.
    bonus: float = 0.15  # Times an option's variance, over that regret bound.
    step: float = 3.0  # The rounds that Hedge plays, on average, between two of its updates.
    heeds_delay: bool = True  # Whether Hedge slows down when its weights were stale.

    # The hand-over. Its levels are in standard errors.
    least_share: float = 0.005  # Hedge's share of the play while there is no sign of trouble,
    most_share: float = 0.6  # and just before the alarm.
    alarm: float = 3.0  # The evidence against the belief at which Hedge takes over,
    release: float = 2.0  # and the evidence for the belief at which Hedge lets go.
    suspicion: float = 2.2  # The sign of a reaction counts as evidence only beyond this level.
