"""From scores to the outcomes' probabilities, and back to what a signal says of the scores.

Two families of B outcomes are mixed by how well they have predicted:

- ordered: P(outcome ≥ b) = σ(θ(s₀ − c_b)), with one score and B − 1 cuts c;
- unordered, if B > 2: P(b) ∝ exp(θ s_(1+b)), with one score for each outcome.

A score's variance v flattens the prediction, by MacKay's (1992) rule θ = 1 / √(1 + πv/8).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pobe_gym.arrays import Floats, record
from pobe_gym.compiler import subroutine

ORDERED, UNORDERED = 0, 1
_LEAST_CHANCE = 1e-12


class Link(NamedTuple):
    """K scores in, and what `predict` and `differentiate` make of them."""

    scores: Floats  # (K,)
    variances: Floats  # (K,)
    at_least: Floats  # (B + 1,): P(outcome ≥ b) in the ordered family
    by_family: Floats  # (2, B)
    chances: Floats  # (B,): the mixture
    families: Any  # (2,) records: the `share`, θ as `slope`, and the signal's chance as `evidence`
    gradients: Floats  # (K,): of the signal's log chance in the score's family
    curvatures: Floats  # (K,): minus its second derivatives
    by_cut: Floats  # (B,): its derivative by each cut, from place 1


def count_scores(outcomes: int) -> int:
    """K: score 0 is the ordered family's, and 1 + b is outcome b's."""
    return 1 if outcomes <= 2 else 1 + outcomes


def new_link(outcomes: int) -> Link:
    """Room for `predict`."""
    scores, variances, gradients, curvatures = np.zeros((4, count_scores(outcomes)))
    at_least, by_family = np.zeros(outcomes + 1), np.zeros((2, outcomes))
    chances, by_cut = np.zeros((2, outcomes))
    families = record(share=0.0, slope=1.0, evidence=1.0).repeat(2)
    return Link(
        scores, variances, at_least, by_family, chances, families, gradients, curvatures, by_cut
    )


def cuts_of(widths: Floats) -> Floats:
    """The cuts (B,), from place 1, that are so far apart (B − 2,) and lie evenly about 0."""
    return np.asarray(np.concatenate([[0.0, 0.0], np.cumsum(widths)]) - widths.sum() / 2)


@subroutine
def _sigmoid(logit: float) -> float:
    """1 / (1 + exp(−logit))."""
    return 1 / (1 + math.exp(-min(max(logit, -30.0), 30.0)))


@subroutine
def predict(link: Link, cuts: Floats, ordered_share: float) -> None:
    """Set the chances. With a share of 1, the unordered family's scores are not read."""
    ordered, outcomes = link.families[ORDERED], len(link.chances)
    ordered.share, link.families[UNORDERED].share = ordered_share, 1 - ordered_share
    ordered.slope = 1 / math.sqrt(1 + math.pi / 8 * link.variances[0])
    link.at_least[0] = 1.0
    for b in range(1, outcomes):
        link.at_least[b] = _sigmoid(ordered.slope * (link.scores[0] - cuts[b]))
    if ordered_share < 1:
        _predict_unordered(link)
    for b in range(outcomes):
        chance = link.by_family[ORDERED, b] = (
            link.at_least[b] - link.at_least[b + 1] + _LEAST_CHANCE
        )
        link.chances[b] = (
            ordered_share * chance + (1 - ordered_share) * link.by_family[UNORDERED, b]
        )


@subroutine
def _predict_unordered(link: Link) -> None:
    scores, variances, chances = link.scores, link.variances, link.by_family[UNORDERED]
    top, is_certain = scores[1], variances[1] == 0
    for k in range(2, len(scores)):
        top = max(top, scores[k])
    variance, total = 0.0, 0.0  # Of a difference between two of the likelier outcomes' scores.
    for k in range(1, len(scores)):
        weight = 1.0 if is_certain else math.exp(0.5 * (scores[k] - top))
        variance += 2 * weight * variances[k]
        total += weight
    slope = link.families[UNORDERED].slope = 1 / math.sqrt(1 + math.pi / 8 * variance / total)
    total = 0.0
    for b in range(len(chances)):
        # An outcome whose own score is in more doubt is likelier than its mean suggests.
        doubt = 0.3 * min(max(slope**2 * variances[1 + b], 0.0), 6.0)
        chances[b] = math.exp(slope * (scores[1 + b] - top) + doubt) + _LEAST_CHANCE
        total += chances[b]
    for b in range(len(chances)):
        chances[b] /= total


@subroutine
def differentiate(link: Link, likelihood: Floats) -> float:
    """After `predict`: the chance of a signal that has this probability under each outcome.

    Sets each family's evidence, and the derivatives of its logarithm.
    """
    ordered, unordered, evidence = link.families[ORDERED], link.families[UNORDERED], 0.0
    for b in range(len(likelihood)):
        evidence += likelihood[b] * link.by_family[ORDERED, b]
    first, second = 0.0, 0.0
    for b in range(1, len(likelihood)):
        chance = link.at_least[b]
        pull = (likelihood[b] - likelihood[b - 1]) * chance * (1 - chance) / evidence
        first += pull
        second += pull * (1 - 2 * chance)
        link.by_cut[b] = -ordered.slope * pull
    ordered.evidence = evidence
    link.gradients[0] = ordered.slope * first
    link.curvatures[0] = ordered.slope**2 * (first**2 - second)
    if unordered.share == 0:
        return evidence
    chances, unordered.evidence = link.by_family[UNORDERED], 0.0
    for b in range(len(likelihood)):
        unordered.evidence += likelihood[b] * chances[b]
    for b in range(len(likelihood)):
        before, after = chances[b], likelihood[b] * chances[b] / unordered.evidence
        link.gradients[1 + b] = unordered.slope * (after - before)
        link.curvatures[1 + b] = unordered.slope**2 * (before * (1 - before) - after * (1 - after))
    return float(ordered.share * evidence + unordered.share * unordered.evidence)
