"""The players, and the suite that compares them."""

from typing import TYPE_CHECKING

from pobe_agents.players.catalogue import make_agent
from pobe_agents.registry import AGENTS
from pobe_gym.lazy import lazy_attributes

_MODULE_OF = {
    "JobsFailedError": "experiments.comparison",
    "Policy": "rl.adapters",
    "Results": "experiments.results",
    "compare": "experiments.comparison",
    "estimate": "estimation.estimate",
    "evaluate": "evaluation",
    "load_agent": "players.saving",
    "load_results": "experiments.results",
    "open_agent": "records.opening",
    "print_ranking": "report.terminal",
    "read_experiment": "experiments.files",
    "run": "engine.runner",
    "worst_case": "adversary.search",
}

if TYPE_CHECKING:
    from pobe_agents.adversary.search import worst_case
    from pobe_agents.engine.runner import run
    from pobe_agents.estimation.estimate import estimate
    from pobe_agents.evaluation import evaluate
    from pobe_agents.experiments.comparison import JobsFailedError, compare
    from pobe_agents.experiments.files import read_experiment
    from pobe_agents.experiments.results import Results, load_results
    from pobe_agents.players.approachability.stages import Algorithm1, ConvexEnvelopePlayer
    from pobe_agents.players.certificate.learner import CertificateLearner
    from pobe_agents.players.saving import load_agent
    from pobe_agents.records.opening import open_agent
    from pobe_agents.report.terminal import print_ranking
    from pobe_agents.rl.adapters import Policy
else:
    __getattr__ = lazy_attributes(
        __name__,
        {target.partition(":")[2]: target for target in map(str, AGENTS.data.values())}
        | {name: f"pobe_agents.{module}:{name}" for name, module in _MODULE_OF.items()},
    )

__all__ = [
    "AGENTS",
    "Algorithm1",
    "CertificateLearner",
    "ConvexEnvelopePlayer",
    "JobsFailedError",
    "Policy",
    "Results",
    "compare",
    "estimate",
    "evaluate",
    "load_agent",
    "load_results",
    "make_agent",
    "open_agent",
    "print_ranking",
    "read_experiment",
    "run",
    "worst_case",
]
