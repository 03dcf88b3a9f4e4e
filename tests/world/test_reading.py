"""Rounded probabilities, labels and paths mean the same at every entrance."""

import json
import os
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import fraction_reference as reference
from pobe_gym import Game, InputError, classify, envelopes, load_game, make_opponent
from pobe_gym.inputs.checks import as_mix
from pobe_gym.inputs.specs import Spec, parse_spec

REWARDS = [[1, 1, 0], [0, 0, 1]]
THIRDS = np.array([[2, 1, 0], [0, 1, 2], [1, 1, 1]]) / 3


def cells(laws):
    return [[dict(zip("abc", law, strict=False)) for law in row] for row in np.array(laws).tolist()]


def from_file(folder, rewards, laws):
    (folder / "game.json").write_text(json.dumps({"rewards": rewards, "signals": cells(laws)}))
    return load_game(folder / "game.json")


ENTRANCES = {
    "lists": lambda _, rewards, laws: Game(rewards, laws.tolist()),
    "array": lambda _, rewards, laws: Game(rewards, laws),
    "float32": lambda _, rewards, laws: Game(rewards, laws.astype(np.float32)),
    "feedback": lambda _, rewards, laws: Game.from_feedback(cells(laws), rewards),
    "dict": lambda _, rewards, laws: load_game({"rewards": rewards, "signals": cells(laws)}),
    "file": from_file,
}


@pytest.mark.parametrize("enter", ENTRANCES.values(), ids=ENTRANCES)
def test_one_rule_at_every_entrance(tmp_path, enter):
    for digits in (3, 4, 6, 9, 16):
        game = enter(tmp_path, REWARDS, np.array([THIRDS.round(digits)] * 2))
        assert classify(game).kind == "hopeless"
        assert envelopes.pobe(game, [0, 0, 1]) == pytest.approx(0.5)
    with pytest.raises(InputError, match=r'row 1, column 1; row 1, column 2.*"2/3".*"67/100"'):
        enter(tmp_path, REWARDS, np.array([THIRDS.round(2)] * 2))
    for rates in ([0.02, 0.025], [0.33, 0.67], [0.45, 0.46], [0.08, 0.09]):
        laws = np.array([[[rate, 1 - rate] for rate in rates]] * 2)
        game = enter(tmp_path, [[1, 0], [0, 1]], laws)
        assert (classify(game).kind, game.signals[0, :, 0].tolist()) == ("easy", rates)


def test_exact_rates_that_line_up_are_taken_at_their_word():
    laws = [[[rate, 1 - rate] for rate in (0.35, 0.45, 0.55)]] * 2
    assert classify(Game([[1, 0, -1], [0, 0, 0]], laws)).kind == "easy"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ([0.333, 0.333, 0.334], [1 / 3] * 3),
        ([0.333, 0.666], [1 / 3, 2 / 3]),
        ([0.167, 0.167, 0.667], [1 / 6, 1 / 6, 2 / 3]),
        ([0.143, 0.357, 0.5], [1 / 7, 5 / 14, 1 / 2]),
        ([0.0833, 0.9167], [1 / 12, 11 / 12]),
        ([0.143, 0.456, 0.401], [0.143, 0.456, 0.401]),
        ([0.99999, 1e-5], [0.99999, 1e-5]),
        ([0.125, 0.875], [0.125, 0.875]),
        (["0.3330", "0.6670"], [0.333, 0.667]),
        (["333/1000", Fraction(667, 1000)], [0.333, 0.667]),
    ],
)
def test_what_typed_probabilities_mean(typed, meant):
    assert as_mix(typed, "q", len(typed)) == pytest.approx(meant, abs=1e-15)


def test_a_spec_and_a_point_follow_the_rule():
    routing = load_game("routing")
    assert make_opponent("stationary(q=[0.667, 0.333, 0])", routing).q.tolist() == [2 / 3, 1 / 3, 0]
    assert envelopes.pobe(routing, [0.333, 0.333, 0.333]) == pytest.approx(1 / 3)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROUNDED_GAMES", "60"))))
def test_rounding_never_changes_an_answer_in_silence(seed):
    rng = random.Random(seed)
    actions, outcomes, size = rng.randint(2, 3), rng.randint(3, 4), rng.randint(2, 3)
    rewards = [[rng.randint(0, 2) for _ in range(outcomes)] for _ in range(actions)]
    parts = [rng.choice([3, 3, 6, 6, 7, 8, 9, 11, 12])]
    channels = [[reference.mix(rng, size, parts) for _ in range(outcomes)] for _ in range(2)]
    laws = np.array([channels[a % (1 + seed % 2)] for a in range(actions)], dtype=float)
    true = Game(rewards, laws)
    assert Game(rewards, laws.round(3)).signals == pytest.approx(laws, abs=1e-15)
    try:
        rounded = Game(rewards, laws.round(2))
    except InputError as error:
        assert "row" in str(error)
    else:
        assert classify(rounded).kind == classify(true).kind
        corners = np.eye(outcomes)
        assert np.abs(envelopes.pobe(rounded, corners) - envelopes.pobe(true, corners)).max() <= 0.2


@pytest.mark.parametrize("digits", [2, 3])
def test_exact_decimals_survive_copying_and_storing(digits):
    laws = THIRDS.round(digits)
    laws[2, 2] = 1 - laws[2, :2].sum()
    stored = {"rewards": REWARDS, "signals": cells([laws] * 2)}
    game = Game.from_dict(stored)
    assert game.signals[0].tolist() == laws.tolist()
    plain = json.loads(json.dumps(game.to_dict()))
    assert load_game(plain) == Game.from_dict(plain) == pickle.loads(pickle.dumps(game)) == game
    assert game.with_tagged_signals().signals[0, :, :3].tolist() == laws.tolist()


def test_a_words_case_makes_no_new_signal():
    game = Game.from_feedback([["nothing", "Nothing"], ["nothing.", " NOTHING"]], np.eye(2))
    assert (game.signal_names, classify(game).kind) == (("nothing",), "hopeless")
    assert Game.from_feedback([["a", "A"]], [[0, 1]]).n_signals == 2
    assert Game.from_feedback([["AA", "aa"]], [[0, 1]], signal_names=["aa", "AA"]).n_signals == 2
    with pytest.raises(InputError, match="'No' and 'no' differ only in case"):
        Game.from_feedback([["No", "no"]], [[0, 1]])


def test_labelled_mixes_are_read_by_name():
    game = load_game("apple_tasting")
    shares = pd.Series(["good"] * 3 + ["rotten"]).value_counts(normalize=True)
    for q in (shares, shares.to_dict(), {"Good": 0.75, 0: 0.25}, pd.Series([0.25, 0.75])):
        assert make_opponent(str(Spec("stationary", {"q": q})), game).q.tolist() == [0.25, 0.75]
        assert envelopes.maximin(game, q).tolist() == [1, 0]
    for batch in (pd.DataFrame([shares, shares]), [shares, {"good": 1}]):
        assert envelopes.maximin(game, batch).tolist() == [[1, 0]] * 2
    worst = envelopes.worst_opponent("blind_pennies", [1, 0], p={"tails": 1})
    assert worst.tolist() == [1, 0]
    flip = "coin_flip(strategies={'wet': {'rotten': 1}, 'dry': [0, 1]}, probabilities={'dry': 1})"
    assert make_opponent(flip, game).probabilities.tolist() == [0, 1]
    for wrong, message in (({"god": 1}, "unknown label 'god'"), ({1: 0.5, "good": 0.5}, "twice")):
        with pytest.raises(InputError, match=message):
            envelopes.pobe(game, wrong)


def test_data_frames_are_matched_by_name():
    game = load_game("apple_tasting")
    names = {"index": game.action_names, "columns": game.outcome_names}
    rewards = pd.DataFrame(game.rewards, **names)
    signals = pd.DataFrame([["nothing", "nothing"], ["rotten", "good"]], **names).iloc[::-1, ::-1]
    assert Game.from_feedback(signals, rewards, name=game.name) == game
    assert Game(rewards.iloc[::-1, ::-1], game.signals, **game.details()) == game
    with pytest.raises(InputError, match="signals lacks the actions 'sell'"):
        Game.from_feedback(signals.iloc[:1], rewards)


@pytest.mark.parametrize(
    "path", [r"C:\new\days.txt", r"C:\Users\x\1.csv", r"\\server\table\a.csv", r"data\b.txt"]
)
def test_a_windows_path_stays_as_typed(path):
    for text in (f"'{path}'", f'"{path}"', repr(path), f"r'{path}'"):
        assert parse_spec(f"replay(path={text})").arguments == {"path": path}


@pytest.mark.parametrize("text", ["C:\\new\\", "a\nb\\n", "\t", "\\t", 'it\'s "so"', "\x00é\u200b"])
def test_a_spec_is_written_as_it_is_read(text):
    spec = Spec("f", {"a": text, "b": [text, {text: 1}]})
    assert parse_spec(str(spec)) == spec


def test_a_spec_may_be_formatted_from_numpy_numbers():
    spec = parse_spec(f"fixed(p={list(np.array([0.25, -1e-7]))}, n={np.int64(3)!r})")
    assert spec.arguments == {"p": [0.25, -1e-7], "n": 3}
