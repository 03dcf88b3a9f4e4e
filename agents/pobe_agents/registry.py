"""The agents by spec name. Naming them as text lets them be listed without being imported."""

from typing import Any

from pobe_gym.inputs.registry import Registry
from pobe_gym.opponents import OPPONENTS

_PLAYERS, _PUBLISHED = "pobe_agents.players", "pobe_agents.players.published"


def _is_agent(found: Any) -> bool:
    plays = hasattr(found, "play_episode") or (hasattr(found, "act") and hasattr(found, "observe"))
    return isinstance(found, type) and plays


AGENTS = Registry(
    "agent",
    {
        "certificate": f"{_PLAYERS}.certificate.learner:CertificateLearner",
        "generalist": f"{_PLAYERS}.generalist.learner:Generalist",
        "contextual": f"{_PLAYERS}.contextual.learner:ContextualLearner",
        "contextual_full": f"{_PLAYERS}.contextual.learner:FullInformationLearner",
        "cbpside": f"{_PLAYERS}.contextual.cbpside:CBPSide",
        "randcbpside": f"{_PLAYERS}.contextual.cbpside:RandCBPSide",
        "greedy": f"{_PLAYERS}.contextual.classifiers:Greedy",
        "explore_then_commit": f"{_PLAYERS}.contextual.classifiers:ExploreThenCommit",
        "algorithm1": f"{_PLAYERS}.approachability.stages:Algorithm1",
        "convex": f"{_PLAYERS}.approachability.stages:ConvexEnvelopePlayer",
        "blackwell": f"{_PLAYERS}.approachability.stages:BlackwellPlayer",
        "uniform": f"{_PLAYERS}.constant:UniformPlayer",
        "maximin": f"{_PLAYERS}.constant:MaximinPlayer",
        "fixed": f"{_PLAYERS}.constant:FixedPlayer",
        "lms": f"{_PUBLISHED}.lms:LugosiMannorStoltz",
        "feedexp3": f"{_PUBLISHED}.feedexp3:FeedExp3",
        "cbp": f"{_PUBLISHED}.cbp:CBP",
        "randcbp": f"{_PUBLISHED}.cbp:RandCBP",
        "bpm_ts": f"{_PUBLISHED}.bpm_ts:BPMThompson",
        "tspm": f"{_PUBLISHED}.tspm:TSPM",
        "pm_dmed": f"{_PUBLISHED}.pm_dmed:PMDMED",
        "exo": f"{_PUBLISHED}.exo:ExplorationByOptimisation",
        "ids": f"{_PUBLISHED}.ids:InformationDirectedSampling",
        "bobw": f"{_PUBLISHED}.bobw:BestOfBothWorlds",
        "rex3": f"{_PUBLISHED}.rex3:Rex3",
        "exp3": f"{_PUBLISHED}.exponential_weights:Exp3",
        "hedge": f"{_PUBLISHED}.exponential_weights:Hedge",
        "ppo": "pobe_agents.rl.baselines:PPOBaseline",
        "a2c": "pobe_agents.rl.baselines:A2CBaseline",
        "dqn": "pobe_agents.rl.baselines:DQNBaseline",
        "recurrent_ppo": "pobe_agents.rl.baselines:RecurrentPPOBaseline",
        "sb3": "pobe_agents.rl.saved:SavedModel",
    },
    "an agent: a class with act() and observe()",
    _is_agent,
)

OPPONENTS["sb3"] = "pobe_agents.rl.opponent:ModelOpponent"
