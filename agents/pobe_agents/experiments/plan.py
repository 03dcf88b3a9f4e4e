"""Turn what the user asked for into jobs, refusing bad input before anything runs."""

import contextlib
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

from pobe_agents.engine.runner import run_length
from pobe_agents.engine.timing import Timing
from pobe_agents.engine.traits import traits_of
from pobe_agents.experiments import defaults
from pobe_agents.experiments.grid import cell_list, check_grid_size, seed_list
from pobe_agents.experiments.identity import Fingerprint
from pobe_agents.experiments.jobs import Contest, Job
from pobe_agents.experiments.participants import LoadedAgent, LoadedOpponent, Participants
from pobe_agents.experiments.source_code import LOADED_SOURCE, our_source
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
    "pandas",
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


@dataclass(frozen=True, eq=False)
class _World:
    """A game, and the opponent built for it. `digest` is a hash of both."""

    game: Game
    opponent: LoadedOpponent
    digest: str


class _Setting(NamedTuple):
    """Where a case is played: in `first`, or with `redraw` in the world `drawn` for each seed."""

    game_label: str
    first: _World
    drawn: dict[int, _World]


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
    redraw: bool = False,
    base: Path = Path(),
) -> Plan:
    """The plan for `compare`'s arguments. Relative paths start from `base`."""
    is_demo = all(given is None for given in (games, agents, opponents, cases))
    if seeds is None:
        seeds = defaults.DEMO_SEEDS if is_demo else defaults.SEEDS
    if horizon is None and is_demo:
        horizon = defaults.DEMO_HORIZON
    seeds, timing = seed_list(seeds), Timing.checked(delay, batch)
    if rl_seeds is not None:
        rl_seeds = as_count(rl_seeds, "rl_seeds")
    switches = {"convex_regret": convex_regret, "full_information": full_information}
    for name, switch in (switches | {"redraw": redraw}).items():
        if not isinstance(switch, bool | None):
            raise InputError(f"{name} must be true or false, not {shown(switch)}")
    cells = cell_list(games, agents, opponents, cases)
    check_grid_size(sum(len(c.opponents or [1]) * len(c.agents or [1]) for c in cells) * len(seeds))
    participants, lineups = Participants(base), []
    for cell in cells:  # All are hashed before any agent is built, since that may fill caches.
        label = (participants.family if redraw else participants.game)(cell.game)
        game, chosen = participants.games[label], [*map(participants.agent, cell.agents)]
        games = participants.drawn(label, seeds) if redraw else {}
        for given in cell.opponents or defaults.default_opponents(game):
            with located(label):
                first = _world(participants, game, given, timing)
                drawn = {seed: _world(participants, games[seed], given, timing) for seed in games}
            has_contexts = first.opponent.has_contexts
            usual = [] if chosen else defaults.default_agents(game, has_contexts, is_demo)
            lineups.append(
                (_Setting(label, first, drawn), [*chosen, *map(participants.agent, usual)])
            )
    planner = _Planner(participants, seeds, rl_seeds, timing, convex_regret)
    for setting, field in lineups:
        opponent = setting.first.opponent
        case = planner.case(setting, run_length(horizon, length_of(opponent.opponent)))
        for agent in field:
            planner.enter(case, setting, agent)
        if opponent.has_contexts and full_information and case["entrants"]:
            planner.inform(case, setting, participants.agent(INFORMED))
    plan = planner.plan
    if not plan.jobs:
        skipped = (entry for case in plan.record["cases"] for entry in case["skipped"])
        raise InputError("no agent can play: " + "; ".join({e["reason"]: 0 for e in skipped}))
    return plan


def _world(participants: Participants, game: Game, given: Any, timing: Timing) -> _World:
    delay_ranges(timing.delay, game.signal_names)  # Refuses a misspelt signal.
    opponent = participants.opponent(given, game)
    return _World(game, opponent, Fingerprint((game, opponent.digest)).digest)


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
        rl_seeds: int | None,
        timing: Timing,
        convex_regret: bool | None,
    ) -> None:
        self._seeds, self._rl_seeds = seeds, rl_seeds
        self._timing, self._convex_regret = timing, convex_regret
        self._cases: dict[tuple[str, str], CaseRecord] = {}
        source = "+".join(dict.fromkeys([LOADED_SOURCE, our_source()]))
        self._versions = {"python": platform.python_version(), **_versions(_LIBRARIES)}
        self._versions["pobe-gym's source"] = source
        self._rl_versions = _versions(_RL_LIBRARIES)
        games = {label: game.to_dict() for label, game in participants.games.items()}
        record = Record(
            format=FORMAT, versions=dict(self._versions), games=games, cases=[], failures=[]
        )
        if participants.specs:
            record["specs"] = participants.specs
        self.plan = Plan(record, {}, participants.games, participants.fingerprints)

    def case(self, setting: _Setting, horizon: int) -> CaseRecord:
        game, opponent = setting.game_label, setting.first.opponent
        if (game, opponent.label) not in self._cases:
            self._cases[game, opponent.label] = CaseRecord(
                game=game,
                opponent=opponent.label,
                horizon=horizon,
                seed_offset=opponent.seed_offset,
                delay=self._timing.delay,
                batch=self._timing.batch,
                has_contexts=opponent.has_contexts,
                redraw=bool(setting.drawn),
                table=getattr(opponent.opponent, "summary", "") if opponent.is_recorded else "",
                entrants=[],
                skipped=[],
            )
            self.plan.record["cases"].append(self._cases[game, opponent.label])
            if setting.drawn:
                games = {str(seed): world.game.to_dict() for seed, world in setting.drawn.items()}
                self.plan.record.setdefault("drawn_games", {})[game] = games
        return self._cases[game, opponent.label]

    def enter(self, case: CaseRecord, setting: _Setting, agent: LoadedAgent) -> None:
        listed = [entry["agent"] for part in ("entrants", "skipped") for entry in case[part]]
        if agent.label not in listed and (entrant := self._add_jobs(case, setting, agent)):
            case["entrants"].append(entrant)

    def inform(self, case: CaseRecord, setting: _Setting, agent: LoadedAgent) -> None:
        if entrant := self._add_jobs(case, setting, agent):
            case["informed"] = entrant

    def _add_jobs(
        self, case: CaseRecord, setting: _Setting, agent: LoadedAgent
    ) -> EntrantRecord | None:
        rules = (case["horizon"], self._convex_regret, case["seed_offset"], self._timing)
        worlds = setting.drawn or {self._seeds[0]: setting.first}
        contests, samples = {}, []
        for seed, world in worlds.items():
            opponent = world.opponent.opponent
            contests[world] = Contest(world.game, opponent, agent.kind, agent.spec, *rules)
            try:
                samples.append(traits_of(contests[world].new_agent(seed)))
            except (UnfitGameError, MissingExtraError) as error:
                # Playing only the games that suit it would flatter an agent.
                is_one_game = setting.drawn and isinstance(error, UnfitGameError)
                reason = f"{error} (in the game of seed {seed})" if is_one_game else str(error)
                case["skipped"].append({"agent": agent.label, "reason": reason})
                return None
            except PobeError:
                raise
            except Exception:  # Each of its jobs will report this, while the others finish.
                samples.append(traits_of(None))
        owns_loop = any(traits.owns_loop for traits in samples)
        versions = self._versions | (self._rl_versions if owns_loop else {})
        self.plan.record["versions"] |= versions
        entrant = EntrantRecord(
            agent=agent.label,
            key=Fingerprint((versions, setting.first.digest, agent.digest, rules)).digest,
            seeds=self._seeds[: self._rl_seeds] if owns_loop else self._seeds,
            privileged=any(traits.privileged for traits in samples),
            pretrained=any(traits.pretrained for traits in samples),
        )
        if setting.drawn:
            entrant["game_keys"] = {str(seed): world.digest for seed, world in worlds.items()}
        check_grid_size(len(self.plan.jobs) + len(entrant["seeds"]))
        for seed in entrant["seeds"]:
            key, contest = job_key(entrant, seed), contests[setting.drawn.get(seed, setting.first)]
            self.plan.jobs[key] = Job(key, contest, seed, owns_loop)
        return entrant
