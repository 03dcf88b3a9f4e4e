"""Turn what the user asked for into jobs, refusing bad input before anything runs."""

import contextlib
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pobe_agents.engine.runner import run_length
from pobe_agents.engine.timing import Timing
from pobe_agents.engine.traits import traits_of
from pobe_agents.experiments.defaults import DEMO_HORIZON, DEMO_SEEDS, SEEDS, default_agents
from pobe_agents.experiments.grid import cell_list, check_grid_size, seed_list
from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.jobs import Contest, Job
from pobe_agents.experiments.participants import LoadedAgent, LoadedOpponent, Participants
from pobe_agents.experiments.sources import LOADED_SOURCE, our_source
from pobe_agents.scoring.record import FORMAT, CaseRecord, EntrantRecord, Record, job_key
from pobe_gym import Game, InputError, PobeError, UnfitGameError
from pobe_gym.errors import MissingExtraError
from pobe_gym.inputs.checks import as_count, located, shown
from pobe_gym.inputs.delays import delay_ranges
from pobe_gym.opponents import length_of

INFORMED = "contextual_full"
_LIBRARIES = (
    "pobe-gym",
    "gymnasium",
    "numpy",
    "scipy",
    "numba",
    "highspy",
    "daqp",
    "clarabel",
    "python-flint",
    "scikit-learn",
)
_RL_LIBRARIES = ("stable-baselines3", "torch")


@dataclass
class Plan:
    """An experiment, ready to run.

    Attributes:
        record: What `experiment.json` stores.
        jobs: The runs by key.
        games: By label.
        fingerprints: Of the agents and opponents, which know the user's code that jobs need.
    """

    record: Record
    jobs: dict[str, Job]
    games: dict[str, Game]
    fingerprints: list[Fingerprint]


def make_plan(
    games: Any = None,
    agents: Any = None,
    opponents: Any = None,
    *,
    cases: Any = None,
    horizon: int | None = None,
    seeds: Any = None,
    rl_seeds: int | None = None,
    delay: Any = 0,
    batch: int = 1,
    convex_regret: bool | None = None,
    full_information: bool = False,
    base: Path = Path(),
) -> Plan:
    """The plan for `compare`'s arguments. Relative paths start from `base`."""
    is_demo = all(given is None for given in (games, agents, opponents, cases))
    if seeds is None:
        seeds = DEMO_SEEDS if is_demo else SEEDS
    if horizon is None and is_demo:
        horizon = DEMO_HORIZON
    seeds, timing = seed_list(seeds), Timing.checked(delay, batch)
    if rl_seeds is not None:
        rl_seeds = as_count(rl_seeds, "rl_seeds")
    for name, switch in (("convex_regret", convex_regret), ("full_information", full_information)):
        if not isinstance(switch, bool | None):
            raise InputError(f"{name} must be true or false, not {shown(switch)}")
    cells = cell_list(games, agents, opponents, cases)
    check_grid_size(sum(len(cell.agents) or 1 for cell in cells) * len(seeds))
    participants, lineups = Participants(base), []
    for cell in cells:  # All are hashed before any agent is built, since that may fill caches.
        game = participants.games[label := participants.game(cell.game)]
        players = [*map(participants.agent, cell.agents)]
        with located(label):
            delay_ranges(timing.delay, game.signal_names)  # Refuses a misspelt signal.
            rival = participants.opponent(cell.opponent, game)
        players = players or [
            *map(participants.agent, default_agents(game, rival.has_contexts, is_demo))
        ]
        lineups.append((label, rival, players))
    planner = _Planner(participants, seeds, timing, convex_regret)
    for label, rival, players in lineups:
        case = planner.case(label, rival, run_length(horizon, length_of(rival.opponent)))
        for player in players:
            planner.enter(case, rival, player, rl_seeds)
        if rival.has_contexts and full_information and case["entrants"]:
            planner.inform(case, rival, participants.agent(INFORMED))
    plan = planner.plan
    if not plan.jobs:
        skipped = (entry for case in plan.record["cases"] for entry in case["skipped"])
        raise InputError("no agent can play: " + "; ".join({e["reason"]: 0 for e in skipped}))
    return plan


@cache  # Reading them takes longer than a short run, and what is loaded does not change.
def _versions(names: tuple[str, ...]) -> dict[str, str]:
    found = {}
    for name in names:
        with contextlib.suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


class _Planner:
    def __init__(
        self,
        participants: Participants,
        seeds: list[int],
        timing: Timing,
        convex_regret: bool | None,
    ) -> None:
        self._seeds, self._timing, self._convex_regret = seeds, timing, convex_regret
        self._cases: dict[tuple[str, str], CaseRecord] = {}
        source = "+".join(dict.fromkeys([LOADED_SOURCE, our_source()]))
        self._versions = {"python": platform.python_version(), **_versions(_LIBRARIES)}
        self._versions["pobe-gym's source"] = source
        self._rl_versions = _versions(_RL_LIBRARIES)
        games = {label: game.to_dict() for label, game in participants.games.items()}
        record = Record(
            format=FORMAT, versions=dict(self._versions), games=games, cases=[], failures=[]
        )
        self.plan = Plan(record, {}, participants.games, participants.fingerprints)
        self._game_digests = {
            label: Fingerprint(g).digest for label, g in participants.games.items()
        }

    def case(self, game: str, rival: LoadedOpponent, horizon: int) -> CaseRecord:
        if (game, rival.label) not in self._cases:
            self._cases[game, rival.label] = CaseRecord(
                game=game,
                opponent=rival.label,
                horizon=horizon,
                seed_offset=rival.seed_offset,
                delay=self._timing.delay,
                batch=self._timing.batch,
                has_contexts=rival.has_contexts,
                entrants=[],
                skipped=[],
            )
            self.plan.record["cases"].append(self._cases[game, rival.label])
        return self._cases[game, rival.label]

    def enter(
        self, case: CaseRecord, rival: LoadedOpponent, player: LoadedAgent, rl_seeds: int | None
    ) -> None:
        listed = [entry["agent"] for part in ("entrants", "skipped") for entry in case[part]]
        if player.label not in listed and (
            entrant := self._add_jobs(case, rival, player, rl_seeds)
        ):
            case["entrants"].append(entrant)

    def inform(self, case: CaseRecord, rival: LoadedOpponent, player: LoadedAgent) -> None:
        if entrant := self._add_jobs(case, rival, player, None):
            case["informed"] = entrant

    def _add_jobs(
        self, case: CaseRecord, rival: LoadedOpponent, player: LoadedAgent, rl_seeds: int | None
    ) -> EntrantRecord | None:
        game = self.plan.games[case["game"]]
        rules = (case["horizon"], self._convex_regret, rival.seed_offset, self._timing)
        contest = Contest(game, rival.opponent, player.kind, player.spec, *rules)
        try:
            sample = contest.new_agent(self._seeds[0])
        except (UnfitGameError, MissingExtraError) as error:
            case["skipped"].append({"agent": player.label, "reason": str(error)})
            return None
        except PobeError:
            raise
        except Exception:  # Each of its jobs will report this, while the others finish.
            sample = None
        traits = traits_of(sample)
        versions = self._versions | (self._rl_versions if traits.owns_loop else {})
        self.plan.record["versions"] |= versions
        digests = (self._game_digests[case["game"]], rival.digest, player.digest)
        entrant = EntrantRecord(
            agent=player.label,
            key=Fingerprint((versions, digests, rules)).digest,
            seeds=self._seeds[:rl_seeds] if traits.owns_loop else self._seeds,
            privileged=traits.privileged,
            pretrained=traits.pretrained,
        )
        check_grid_size(len(self.plan.jobs) + len(entrant["seeds"]))
        for seed in entrant["seeds"]:
            key = job_key(entrant, seed)
            self.plan.jobs[key] = Job(key, contest, seed, traits.owns_loop)
        return entrant
