import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from pobe_gym import InputError, load_game, wrappers
from pobe_gym.contexts.stakes import column_numbers
from pobe_gym.inputs.parsing import typed_number
from pobe_gym.inputs.tables import as_indices, read_table
from pobe_gym.opponents import Replay


def game_of(*outcomes):
    row = list(range(len(outcomes)))
    return load_game({"outcomes": list(outcomes), "rewards": [row], "signals": [row]})


WEATHER = game_of("sec", "très humide")


def saved(folder, text, name="days.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def replayed(game=WEATHER, **arguments):
    return Replay(game, **arguments).sequence.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "sec\ntrès humide\nsec",
        "\ufeffsec\r\ntrès humide\r\nsec\r\n\r\n  \r\n",
        " SEC \rTre\u0300s\u00a0Humide\t\rSec\r",
        '\nweather\n"sec"\n"très humide",\nsec,\n',
        "0\n1\n0\n",
        "0\nsec\ntrès humide\nsec\n",
        "très humide\n0\n1\n0\n",
        "sec\nyes\nno\nyes\n",
        "# one day a line\n# weather\n0.0e+00\n1.0e+00\n0.0e+00\n",
    ],
)
def test_an_outcome_file_as_people_save_it(tmp_path, text):
    assert replayed(path=saved(tmp_path, text, "days.txt")) == [0, 1, 0]


@pytest.mark.parametrize("name", [None, "weather"])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("values", [["sec", "très humide"], [0.0, 1.0], [False, True]])
def test_what_pandas_writes(tmp_path, values, index, name):
    series = pd.Series(values * 2, name=name)
    series.to_csv(tmp_path / "days.csv", index=index)
    assert replayed(path=tmp_path / "days.csv") == [0, 1, 0, 1]
    assert replayed(outcomes=series) == replayed(outcomes=series.to_frame()) == [0, 1, 0, 1]


def test_what_numpy_writes(tmp_path):
    np.savetxt(tmp_path / "days.csv", [0, 1, 1])
    assert replayed(path=tmp_path / "days.csv") == [0, 1, 1]
    np.savetxt(tmp_path / "days.csv", [[7, 0.3], [8, 0.1]], delimiter=",", header="day,rain")
    assert replayed(game_of(0.1, 0.3), path=tmp_path / "days.csv", column="rain") == [1, 0]


@pytest.mark.parametrize("text", ["0\n1\n0\n", "sec\ntrès humide\nsec\n"])
def test_a_first_line_that_could_be_a_title_needs_a_word_from_the_user(tmp_path, text):
    path = saved(tmp_path, text)
    with pytest.raises(InputError, match=r"line 1: .*header=True"):
        replayed(path=path)
    assert replayed(path=path, header=True) == [1, 0]
    assert replayed(path=path, column=text.split()[0]) == [1, 0]
    assert replayed(path=path, header=False) == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sec\nsec\nwet\n", "line 3: unknown outcome 'wet'"),
        ("secc\nsec\n", "line 1: unknown outcome 'secc'"),
        ("2\n0\n", "line 1: unknown outcome '2'"),
        ("sec\n\nsec\n", "line 2: the outcome is missing"),
        ("NA\nsec\n", "line 1: the outcome is missing"),
        ("\nsec\nsec\n", "line 1: the outcome is missing"),
        ('weather\n""\nsec\n', r"line 2 \(row 1\): the outcome is missing"),
        ('weather\nsec\n""\n', r"line 3 \(row 2\): the outcome is missing"),
        (",0\n0,sec\n1,\n", r"line 3 \(row 2\): the outcome is missing"),
        ("sec\n0\n1\n", "under the title 'sec', 1 could mean"),
        ("day,weather\n1,sec\n", "column= and one of 'day', 'weather'"),
        ("\n", "the file is empty"),
    ],
)
def test_a_bad_outcome_file_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"days\.txt: .*{message}"):
        replayed(path=saved(tmp_path, text, "days.txt"))


def test_names_that_look_like_gaps_or_hold_commas(tmp_path):
    path = saved(tmp_path, "NA\nwet, cold\nNA\n", "days.txt")
    assert replayed(game_of("wet, cold", "NA"), path=path) == [1, 0, 1]


def test_numbered_outcomes_are_names_in_files_and_lists(tmp_path):
    game = game_of(1, 2)
    assert replayed(game, path=saved(tmp_path, "2\n1\n")) == [1, 0]
    for outcomes in ([2, 1], ["2", "1"], np.array([2.0, 1.0]), np.array([[2], [1]])):
        assert replayed(game, outcomes=outcomes) == [1, 0]
    with pytest.raises(InputError, match=r"row 2 .*unknown outcome 0"):
        replayed(game, outcomes=[1, 0])


def test_a_column_of_a_wider_table(tmp_path):
    path = saved(tmp_path, "Ward 3\n\nday;Dose;state\n1;0,5;1\n;;\n2;1,5;0\n")
    table = pd.DataFrame({"day": [1, 2], "state": [1, 0]})
    assert replayed(path=path, column="State") == replayed(path=path, column=2) == [1, 0]
    env = wrappers.ReplayAdversary(gym.make("pobe/Treatment-v0"), table, column="state")
    assert env.unwrapped.opponent.sequence.tolist() == [1, 0]
    with pytest.raises(InputError, match="no column 'stat'; the columns are 'day', 'Dose'"):
        replayed(path=path, column="stat")


@pytest.mark.parametrize(
    "text",
    [
        "sum,home\n1200.5,rent\n,own\n-3,NA\n",
        "sum;home\n1200,5;rent\n;own\n-3;NA\n",
        "sep=;\nsum;home;\n1.200,50 €;rent;\n ; own ;\n;;\n−3;NA;\n",
        'Loans\n\n,sum,home\n0,"$1,200.50",rent\n1,,own\n2,(3),NA\n',
        "sum\thome\r\n1 200,5\trent\r\n\town\r\n-3\tNA\r\n\r\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    table = read_table(saved(tmp_path, text))
    assert list(table.columns) == ["sum", "home"]
    np.testing.assert_array_equal(column_numbers(table, "sum"), [1200.5, np.nan, -3])
    assert table["home"].tolist() == ["rent", "own", "NA"]


def test_commas_in_letters_of_several_lines_do_not_pass_for_the_separator(tmp_path):
    letter = "Dear Sir,\nI am late, and sorry.\nRegards,\nAnn"
    table = read_table(saved(tmp_path, "sum;letter\n" + f'12;"{letter}"\n' * 60))
    assert table.to_dict("list") == {"sum": [12] * 60, "letter": [letter] * 60}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4\n1,5,2\n", r"line 4 \(row 3\) has a value in column 3"),
        ("a,b\n" + "1,2\n" * 300 + "1,5,2\n", "line 302"),
        ('a,b\n1,x\n2,"x\n' + "3,y\n" * 300 + '4,y"\n5,x\n', "line 3 is closed only on line 304"),
        ('a,b,c\nx,1,2\n"y,3,4\n"z,5,6\n', "line 3 is closed only on line 4"),
        ('a,b,c\n1,x,2\n2,"x,3\n' + "3,y,4\n" * 9 + '4,y,5"\n', "line 3 is closed only"),
        ("a,a\n1,2\n", "2 columns have the title 'a'"),
        ('a,b\n1,2\n"3,4\n', "a quote on line 3 is never closed"),
    ],
)
def test_a_broken_table_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, text))


@pytest.mark.parametrize("title", ["Loans, March 2024", "Loans, as of March 4, 2024", "Loans,\n"])
@pytest.mark.parametrize("row", ["{},rent", "{},rent,7", "flat,rent", "flat,rent,a{}"])
def test_a_title_that_holds_the_separator_is_no_header(tmp_path, title, row):
    header = ["a", "b", "c"][: row.count(",") + 1]
    lines = [title, ",".join(header), *(row.format(i) for i in range(20))]
    table = read_table(saved(tmp_path, "\n".join(lines)))
    assert (list(table.columns), len(table)) == (header, 20)


def test_a_first_row_of_rare_words_is_no_header(tmp_path):
    text = "income,result\nunknown,repaid\n" + "5,repaid\n6,default\n" * 9
    assert list(read_table(saved(tmp_path, text)).columns) == ["income", "result"]


def test_a_late_trailing_comma_and_text_that_spans_lines_lose_nothing(tmp_path):
    text = "note,result\n" + "a,x\n" * 400 + '"Dear Sir, hello\nyours, Al",y\nb,x,\nc,y,,\n'
    table = read_table(saved(tmp_path, text))
    assert table["note"].tolist()[-3:] == ["Dear Sir, hello\nyours, Al", "b", "c"]
    assert table.index.tolist()[-3:] == [402, 404, 405]


def test_floats_come_back_from_a_file_to_the_last_bit(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 9, (500, 2)), columns=["a", "b"])
    frame.loc[:300, "b"] = 1
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert np.array_equal(read_table(tmp_path / "t.csv"), frame)


def test_the_decimal_mark_settles_only_what_is_ambiguous():
    assert [typed_number("1,234", mark) for mark in ".,"] == [1234, 1.234]
    assert {typed_number("0,125", mark) for mark in ".,"} == {0.125}
    assert {typed_number(text) for text in ("01.02.2024", "1,2,3", ".", "3 rooms")} == {None}


def test_a_gap_in_a_series_gives_its_row_and_label():
    with pytest.raises(InputError, match=r"row 2 \(index 'b'\): the signal is missing"):
        as_indices(pd.Series([0, None], index=["a", "b"], dtype="Int64"), ["x", "y"], "signal")


def test_a_bandits_patterns_are_not_numbers(tmp_path):
    names = load_game("bernoulli_bandit(arms=4)").outcome_names
    column = read_table(saved(tmp_path, "day,arms\n1,0010\n2,1000\n"))["arms"]
    assert as_indices(column, names, "outcome").tolist() == [2, 8]
    assert as_indices([10, "0010"], names, "outcome").tolist() == [10, 2]
