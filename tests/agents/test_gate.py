"""Signals pass on when they are ripe, in the order decided, under every driver."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from pobe_agents import load_agent, make_agent, run
from pobe_agents.engine.compiling import kernel
from pobe_agents.engine.loop import Case, new_case, play_decisions
from pobe_agents.players import decisions
from pobe_agents.players.base import CompiledAgent
from pobe_gym import InputError, load_game

LOAN = load_game("loan(gain=1, loss=3)")
LEND, REFUSE = map(LOAN.action_names.index, ("lend", "refuse"))
REPAID, DEFAULT, NOTHING = map(LOAN.signal_names.index, ("repaid", "default", "nothing"))


class Ticket(NamedTuple):
    id: np.ndarray


class State(NamedTuple):
    mix: np.ndarray
    ticket: Ticket
    case: Case
    passed: np.ndarray  # each update's id, action and signal, and the decisions made by then
    counts: np.ndarray  # decisions, updates


@kernel
def commit(state, action):
    state.ticket.id[0] = state.case.id[0]
    state.counts[0] += 1
    return state.counts[0] % 97 == 0


@kernel
def update(state, action, signal, reward, outcome):
    row = state.passed[state.counts[1]]
    row[0], row[1], row[2], row[3] = state.ticket.id[0], action, signal, state.counts[0]
    state.counts[1] += 1
    return False


@kernel
def play(state, arena, start, stop):
    return play_decisions(commit, update, state, arena, start, stop)


class Recorder(CompiledAgent):
    """Lends with a fixed chance, and writes down what passes the gate."""

    commit, update, play = commit, update, play

    def __init__(self, game=LOAN, seed=0, lends=1.0):
        super().__init__(game, seed)
        mix = np.where(np.arange(2) == LEND, lends, 1 - lends)
        counts, passed = np.zeros(2, dtype=np.int64), np.zeros((8000, 4))
        self.state = State(mix, Ticket(np.zeros(1)), new_case(self.game), passed, counts)
        self.solved = []

    def solve(self):
        self.solved.append(int(self.state.counts[0]))
        self.state = self.state._replace(ticket=Ticket(np.full(1, -7.0)))

    @property
    def passed(self):
        return self.state.passed[: self.state.counts[1]]


def lend(agent, rounds, delay_of, risk=0.2, seed=0):
    """`delay_of(number, signal, rng)` is a signal's delay, or None if it is lost."""
    rng, due = np.random.default_rng(seed), defaultdict(list)
    for number in range(agent.decisions, agent.decisions + rounds):
        bad = rng.random() < risk
        signal = NOTHING if agent.decide().action == REFUSE else DEFAULT if bad else REPAID
        if (delay := delay_of(number, signal, rng)) is not None:
            due[number + delay].append((number, signal))
        for place in rng.permutation(len(arriving := due.pop(number, []))):
            agent.learn(*arriving[place])
    return agent.passed


def waits(passed):
    return passed[:, 3] - 1 - passed[:, 0]


@pytest.mark.parametrize("delays", [(1000, 100), (100, 1000), (1000, 0), (0, 1000)])
@pytest.mark.parametrize("lost", [0, 0.3])
def test_what_has_passed_is_a_fair_sample(delays, lost):
    def delay_of(number, signal, rng):
        return None if rng.random() < lost else delays[signal == DEFAULT]

    passed = lend(Recorder(), 3000, delay_of, risk=0.25)
    assert len(passed) > 0.9 * 2000 * (1 - lost)
    for count in (200, 500, len(passed)):
        assert np.mean(passed[:count, 2] == DEFAULT) == pytest.approx(0.25, abs=0.08)
    assert (np.diff(passed[:, 0]) > 0).mean() > 0.99


@pytest.mark.parametrize(("delay", "batch"), [(0, 1), (40, 1), (0, 200), (70, 200)])
@pytest.mark.parametrize("lost", [0, 0.3])
def test_equal_delays_hold_nothing_back(delay, batch, lost):
    def delay_of(number, signal, rng):
        return None if rng.random() < lost else delay + -(number + 1) % batch

    passed = lend(Recorder(lends=0.7), 2000, delay_of, risk=0.5)
    lent = passed[(passed[:, 1] == LEND) & (passed[:, 0] > 20)]
    is_on_time = waits(lent) == delay + -(lent[:, 0] + 1) % batch
    # Until it has seen each signal come last in a batch, one behind a lost signal may miss its own.
    assert is_on_time.mean() >= (0.99 if lost and batch > 1 else 1)
    assert len(lent) > 1700 * 0.7 * (1 - lost) * 0.9


def test_refusals_keep_their_place_among_slow_loans():
    delays = {REPAID: 500, DEFAULT: 50, NOTHING: 0}
    passed = lend(Recorder(lends=0.1), 3000, lambda number, signal, rng: delays[signal])
    assert (np.diff(passed[passed[:, 0] > 100, 0]) == 1).all()
    assert len(passed) > 2450


def test_an_agent_that_weighs_by_probability_loses_refusals_as_it_loses_loans():
    class Weighing(Recorder):
        weighs_by_probability = True

    passed = lend(Weighing(lends=0.5), 4000, lambda n, s, rng: 2 if rng.random() < 0.3 else None)
    assert np.mean(passed[300:, 1] == LEND) == pytest.approx(0.5, abs=0.05)


def test_a_straggler_holds_up_nobody_and_still_counts():
    def delay_of(number, signal, rng):
        return 1500 if number == 100 else None if number % 50 == 49 else 5

    passed = lend(Recorder(), 3000, delay_of)
    assert np.sort(waits(passed))[-2:].tolist() == [5, 1500]


def test_a_signal_that_never_happens_does_not_stop_learning():
    assert len(lend(Recorder(), 500, lambda *_: 10, risk=0)) == 490
    lossy = lend(Recorder(), 2500, lambda n, s, rng: None if rng.random() < 0.3 else 0, risk=0)
    assert waits(lossy)[-500:].max() == 0


def test_bad_news_alone_waits_for_silence_to_be_declared():
    agent = Recorder(lends=0.8)
    lend(agent, 2000, lambda number, signal, rng: 3 if signal == DEFAULT else None)
    assert (agent.passed[:, 1] == LEND).sum() <= 2
    ids, signals = agent.open_decisions.held()
    assert len(ids) > 250
    assert (signals == DEFAULT).all()
    assert (agent.open_decisions.details(ids)[1][:, 0] == ids).all()
    answered = agent.learn_silence("repaid", after=500)
    assert 1490 < max(answered) < 1500
    lent = agent.passed[agent.passed[:, 1] == LEND]
    assert np.mean(lent[:, 2] == DEFAULT) == pytest.approx(0.2, abs=0.03)
    assert agent.learn_silence("repaid", after=500) == []


def test_signals_that_were_held_pass_when_no_more_come():
    agent = Recorder()
    lend(agent, 600, lambda number, signal, rng: (100, 10)[signal == DEFAULT])
    assert len(agent.open_decisions.held()[0]) > 5
    lend(agent, 300, lambda *_: None)
    assert len(agent.open_decisions.held()[0]) == 0


@pytest.mark.parametrize("answered", [1, 0.7])
def test_the_order_within_a_batch_makes_no_difference(answered, tmp_path):
    def by_signal(pair):
        return pair[1], -pair[0]

    seen = []
    for order in (sorted, partial(sorted, key=by_signal)):
        agent, rng = Recorder(lends=0.6), np.random.default_rng(0)
        for _ in range(5):
            made = [agent.decide() for _ in range(100)]
            heard = [
                (d.id, (rng.choice([REPAID, DEFAULT]), NOTHING)[d.action == REFUSE]) for d in made
            ]
            for place, pair in enumerate(order([p for p in heard if rng.random() < answered])):
                agent.learn(*pair)
                if place == 40 and order is not sorted:
                    agent.save(tmp_path / "agent.pobe")
                    agent = load_agent(tmp_path / "agent.pobe", Recorder)
        seen.append(agent.passed.tolist())
    assert seen[0] == seen[1]
    assert len(seen[0]) > 350


@pytest.mark.parametrize(
    ("delay", "batch"),
    [
        (0, 1),
        (9, 4),
        ({"repaid": 90, "default": 10}, 1),
        ({"default": [20, 200], "nothing": 300}, 1),
        ({"repaid": [0, 50], "default": 10**9}, 7),
        ([0, 30], 1),
    ],
)
def test_the_compiled_loop_and_the_stepped_driver_agree(delay, batch):
    class Stepped(Recorder):
        is_compiled = False

    agents = Recorder(lends=0.7), Stepped(lends=0.7)
    for agent in agents:
        run(LOAN, agent, "stationary(q=[0.8, 0.2])", 1500, delay=delay, batch=batch)
    compiled, stepped = (agent.passed[agent.passed[:, 3] < 1500].tolist() for agent in agents)
    assert compiled == stepped
    assert len(compiled) > 900
    assert agents[0].solved == agents[1].solved == list(range(97, 1500, 97))


def test_an_agent_without_ids_hears_late_signals_in_the_order_of_its_actions():
    class Plain:
        def __init__(self):
            self.heard = []

        def act(self):
            return LEND

        def observe(self, action, signal):
            self.heard.append(signal)

    agent, delay = Plain(), {"repaid": [20, 60], "default": 1}
    history = run(LOAN, agent, "stationary(q=[0.5, 0.5])", 300, delay=delay, trajectory=True)
    assert 240 <= len(agent.heard) <= 280
    assert agent.heard == history.trajectory[: len(agent.heard), 2].tolist()


@pytest.mark.parametrize("delay", [{"repayed": 5}, {"repaid": -1}, [9, 3], {"repaid": [1]}, "{"])
def test_a_bad_delay_is_refused(delay):
    with pytest.raises(InputError, match="delay"):
        run(LOAN, "uniform", horizon=5, delay=delay)


@pytest.mark.parametrize("name", ["certificate", "cbp", "algorithm1"])
def test_leaving_refusals_unanswered_changes_nothing(name):
    actions = []
    for answers_refusals in (True, False):
        agent, rng = make_agent(name, LOAN, 0), np.random.default_rng(0)
        agent.decide(allowed="lend")
        agent.learn(0, "repaid")
        actions.append([])
        for signal in rng.choice(["repaid", "default"], 600).tolist():
            number, action, _ = agent.decide()
            actions[-1].append(action)
            if action == LEND or answers_refusals:
                agent.learn(number, signal if action == LEND else "nothing")
    assert actions[0] == actions[1]
    assert actions[0].count(REFUSE) > 200


def test_a_refusal_pushes_no_loan_out_of_the_book_and_may_be_answered(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_OPEN_DECISIONS", 10)
    agent = Recorder(lends=0.5)
    made = [agent.decide(allowed=["lend" if number < 10 else "refuse"]) for number in range(200)]
    assert len(agent.open_decisions.entries) == 20
    for number, action, _ in made:
        agent.learn(number, "repaid" if action == LEND else "nothing")
    assert sorted(agent.passed[:, 0]) == list(range(200))
    with pytest.raises(InputError, match="not open"):
        agent.learn(200, "nothing")


def test_observe_never_gives_a_forgotten_decisions_signal_to_another(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_OPEN_DECISIONS", 50)
    agent, signals = Recorder(), np.random.default_rng(0).choice([REPAID, DEFAULT], 60).tolist()
    for _ in signals:
        agent.act()
    for signal in signals:
        agent.observe("lend", signal)
    known = agent.passed[~np.isnan(agent.passed[:, 0])]
    assert known[:, [0, 2]].tolist() == [[n, signals[n]] for n in range(10, 60)]


def test_memory_stays_bounded_while_signals_are_held(monkeypatch):
    monkeypatch.setattr(decisions, "MAX_OPEN_DECISIONS", 40)
    agent = Recorder(lends=0.5)
    lend(agent, 5000, lambda number, signal, rng: 0 if signal == DEFAULT else None, risk=0.3)
    assert len(agent.open_decisions.tickets) <= 128


def test_an_override_teaches_the_action_that_was_taken():
    agent = Recorder(lends=0.0)
    for _ in range(150):
        agent.decide()
    with pytest.raises(InputError, match="never gives"):
        agent.learn(3, "repaid")
    agent.learn(3, "repaid", action="lend")
    agent.learn(149, "default", action="lend")
    assert agent.passed[agent.passed[:, 1] == LEND, 2].tolist() == [REPAID, DEFAULT]
    with pytest.raises(InputError, match="not open"):
        agent.learn(3, "nothing")
