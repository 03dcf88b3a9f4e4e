import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pobe_gym import InputError
from pobe_gym.contexts.cells import WORD
from pobe_gym.contexts.kinds import ReadingWarning
from pobe_gym.contexts.schema import Schema
from pobe_gym.inputs.tables import read_table


@pytest.fixture(autouse=True)
def no_doubt_goes_unnoticed():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ReadingWarning)
        yield


RNG = np.random.default_rng(0)
AMOUNTS = RNG.lognormal(7, 2, 40).round(2)
DAYS = pd.Timestamp("1980-03-25") + pd.to_timedelta(RNG.integers(0, 15_000, 40), "D")
DAYS = DAYS.insert(0, pd.Timestamp("1980-03-25"))
GERMAN = str.maketrans(",.", ".,")


def read(table, kinds=None):
    table = read_table(table)
    schema = Schema(list(table.columns), kinds)
    return schema, schema.read(table)


def by_every_way(values, folder, sep=",", title="x"):
    """The schema and cells of a column, which must be alike from a frame, a file and live rows."""
    frame = pd.DataFrame({title: values, "n": 1})
    frame.to_csv(folder / "t.csv", index=False, sep=sep)
    (schema, cells), (of_file, in_file) = read(frame), read(folder / "t.csv")
    live = Schema([title, "n"])
    rows, texts = frame.to_dict("records"), frame.astype(str).mask(frame.isna()).to_dict("records")
    assert np.array_equal(in_file, cells, equal_nan=True)
    for reader, given_rows in ((live, rows), (schema, rows), (of_file, texts)):
        np.testing.assert_array_equal([reader.cells(row) for row in given_rows], cells)
    assert schema.kinds == of_file.kinds == live.kinds
    stored = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    np.testing.assert_array_equal(stored.read(stored.frame(cells)), cells)
    assert read(stored.frame(cells))[0].kinds == schema.kinds
    return schema, cells[:, 0]


@pytest.mark.parametrize("sep", ",;")
@pytest.mark.parametrize(
    "form",
    [
        "{:.2f} EUR".format,
        "₹{:.2f}".format,
        "CHF {:_.2f}".format,
        "Rs. {:,.2f}".format,
        "R$ {:,.2f}".format,
        "${:,.2f}".format,
        "{:.2f}kg".format,
        "{:.2f} per month".format,
        "R {:.2f}".format,
        lambda x: f"{x:,.2f} zł".translate(GERMAN),
        lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ","),
        lambda x: f"${x / 1000:.5f}k",
        lambda x: f"{100 * x:.0f} %",
    ],
)
def test_amounts_in_any_dress(tmp_path, form, sep):
    schema, cells = by_every_way([form(x).replace("_", "'") for x in AMOUNTS], tmp_path, sep)
    assert schema.kinds["x"] == "number"
    assert cells == pytest.approx(AMOUNTS, rel=1e-12)


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d"),
        *(
            "%d %b %Y",
            "%a, %d %b %Y",
            "%d/%m/%Y 00:00",
            "%m/%d/%Y 12:00 AM",
            "%Y-%m-%dT02:00+02:00",
        ),
        lambda day: f"{day.year}-{day.month}-{day.day}",
        lambda day: day,
        lambda day: day.date(),
        lambda day: day.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    ],
)
def test_dates_in_any_form(tmp_path, form):
    values = DAYS.strftime(form) if isinstance(form, str) else [form(day) for day in DAYS]
    assert by_every_way(values, tmp_path)[1].tolist() == [day.timestamp() for day in DAYS]


@pytest.mark.parametrize(
    ("values", "meant"),
    [
        (pd.to_timedelta([36, 1, -12, None], "h"), [1.5, 1 / 24, -0.5, np.nan]),
        ([" 36 months", "60 months", "1 month"], [36, 60, 1]),
        (["1:30:00", "0:45", "36:00:00"], [1 / 16, 1 / 32, 1.5]),
        (["1h 30m", "2 days, 6 hours", "3 weeks"], [1 / 16, 2.25, 21]),
        (["P1DT12H", "PT90M", "P2W"], [1.5, 1 / 16, 14]),
        (["CHF 487.-", "CHF 12.50"], [487, 12.5]),
        ([True, False, None], [1, 0, np.nan]),
        (["(3.5)", "2-", "−1", "n/a", "inf"], [-3.5, -2, -1, np.nan, np.nan]),
        (["$1,200", "$950"], [1200, 950]),
        (["1.200 €", "950 €"], [1200, 950]),
        ([1.125, 2.5], [1.125, 2.5]),
    ],
)
def test_durations_truths_and_signs(tmp_path, values, meant):
    np.testing.assert_allclose(
        by_every_way(values, tmp_path, ";"[: "$" in str(values)] or ",")[1], meant
    )


def test_a_duration_in_another_unit_is_converted():
    schema, _ = read({"term": ["36 months", "60 months"] * 20})
    assert [schema.cells({"term": term})[0] for term in ("3 years", 36, "36")] == [36] * 3


@pytest.mark.parametrize(
    ("title", "values"),
    [
        ("area", ["02101", "10001", "94110"]),
        ("Zip Code", [60601, 10001, 94110]),
        ("card", [2**62 + 1, 2**62 + 2, 2**62 + 3]),
        ("shop_id", [1.0, 2.0, 3.0]),
        ("grade", ["A1", "A2", "B1"]),
        ("home", ["rent", "own", "Owned with a mortgage"]),
    ],
)
def test_codes_are_categories_and_stay_apart(tmp_path, title, values):
    schema, cells = by_every_way(values * 20, tmp_path, title=title)
    assert (schema.kinds[title], len(set(cells)), cells.min() >= WORD) == ("category", 3, True)


def test_words_that_only_look_like_amounts_or_dates_are_categories():
    table = {"a": ["12 High St", "3 Elm Road", "4b"], "b": ["Market 2020", "Room 1", "Decor 2021"]}
    assert set(read(table)[0].kinds.values()) == {"category"}


def test_a_dtype_or_the_user_may_say_what_a_column_is():
    table = pd.DataFrame({"a": pd.Categorical([3, 1]), "b": [3, 1], "c": ["007", "010"], "d": 1})
    schema, cells = read(table, {"B": "category", "c": "number", "d": "ignored", "e": "ignored"})
    assert list(schema.kinds.values()) == ["category", "category", "number", "ignored"]
    np.testing.assert_array_equal(schema.cells({"a": "3", "b": 3.0, "c": 7, "e": 5}), cells[0])
    for kinds, message in (({"z": "number"}, "kinds names 'z'"), ({"a": "int"}, "unknown kind")):
        with pytest.raises(InputError, match=message):
            read(table, kinds)


def test_spellings_of_one_word_share_a_cell():
    schema, cells = read({"zip": ["02101", "10001"] * 20, "owns": ["Y", "n"] * 20})
    for row in ({"zip": 2101, "owns": True}, {" ZIP": "2101.0", "Owns": " yes"}):
        assert schema.cells(row).tolist() == cells[0].tolist()


def test_a_file_teaches_what_its_marks_mean(tmp_path):
    rows = [f"{n}.{n % 7}50;0,{n};{n % 9 + 1},125;${n},200" for n in range(1, 60)]
    (tmp_path / "t.csv").write_text("\n".join(["a;b;c;d", "950;0;1;$3", *rows]))
    schema, cells = read(tmp_path / "t.csv")
    assert cells[1].tolist() == [1150, 0.1, 2.125, 1200]
    assert schema.cells({"a": "220.000", "b": "1,500", "c": 2, "d": "1,500"}).tolist() == [
        *(220_000, 1.5, 2, 1500)
    ]
    (tmp_path / "u.csv").write_text("a\n220.000\n")
    assert schema.read(read_table(tmp_path / "u.csv"))[0, 0] == 220_000


@pytest.mark.parametrize(("text", "meant"), [("1.125", 1.125), ("220.000", 220_000)])
def test_a_guessed_mark_is_named_and_then_kept(tmp_path, text, meant):
    (tmp_path / "t.csv").write_text("rate;share\n" + f"{text};0,5\n" * 40)
    with pytest.warns(ReadingWarning, match="'rate': its numbers have two meanings"):
        schema, cells = read(tmp_path / "t.csv")
    assert cells[0, 0] == schema.cells({"rate": text})[0] == meant


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/02/2024", "03/02/2024"], "'x': its dates could have the day or the month first"),
        (["25/02/2024", "02/25/2024"], "row .*'x' has dates with the day first and with the month"),
        ([[0.5, 1.5], [2.5, 0.25]], "'x' holds lists of numbers"),
        (["5 EUR", "6 €", "$7"], r"row 3 .*'x' holds amounts in EUR, and '\$7' is in another"),
    ],
)
def test_what_cannot_be_read_is_refused_and_leaves_no_trace(values, message):
    schema = Schema(["x"])
    with pytest.raises(InputError, match=message):
        schema.read(pd.DataFrame({"x": values}))
    assert schema.to_json()["columns"] == Schema(["x"]).to_json()["columns"]


def test_figures_that_were_taken_for_words_are_named():
    with pytest.warns(ReadingWarning, match="'x': values such as .* seldom recur"):
        read({"x": [f"{n} ft {n % 12} in" for n in range(100)]})
    with pytest.warns(ReadingWarning, match="'x': some of its values cannot be read"):
        assert read({"x": [*range(100), "12O"]})[1][-1, 0] >= WORD


def test_a_value_that_belies_a_settled_kind_is_named():
    schema, _ = read({"area": range(10_001, 10_041), "income": ["unknown", "withheld"] * 20})
    with pytest.warns(ReadingWarning, match="'income': .* holds fractions"):
        schema.cells({"income": 150.5})
    with pytest.warns(ReadingWarning, match="'area': .* some look like codes"):
        assert schema.cells({"area": "02101"})[0] == 2101


def test_live_rows_settle_a_kind_once_they_show_it():
    schema = Schema(["income", "note", "late"])
    schema.cells({"income": "unknown", "note": "ok"})
    for n in range(40):
        schema.cells({"income": n, "note": f"he has called us {n} times today"})
    schema.cells({"late": "north"}, settle=False)
    assert schema.kinds == {"income": "number", "note": "text", "late": "number"}
    for word in "abcdefghijklmnopqrstuvwxz" * 3:
        schema.cells({"income": word, "late": word})
    assert schema.kinds == {"income": "number", "note": "text", "late": "category"}


def test_texts_are_kept_until_they_are_let_go():
    notes = [f"Please call me back about loan {n}!" for n in range(5)]
    schema, cells = read({"note": notes})
    assert [schema.text(cell) for cell in cells[:, 0]] == notes
    schema.keep(cells[:2])
    assert (schema.n_words, schema.text(cells[4, 0])) == (2, "")
    np.testing.assert_array_equal(schema.read(schema.frame(cells)), cells)
    assert schema.text(schema.cells({"note": notes[4]})[0]) == notes[4]


VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.dates(),
    st.text(max_size=12),
    st.text("0123456789.,-/: $%ekdy", max_size=10),
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(VALUES, min_size=1, max_size=6), st.randoms())
def test_any_column_reads_alike_in_any_order_and_as_live_rows(values, random):
    warnings.simplefilter("ignore", ReadingWarning)
    column = pd.Series(values * 30, dtype=object)
    order = random.sample(range(len(column)), len(column))
    try:
        schema, cells = read({"x": column})
    except InputError as error:
        assert "'x'" in str(error)
        return
    np.testing.assert_array_equal(read({"x": column[order]})[1], cells[order])
    np.testing.assert_array_equal([schema.cells({"x": v}) for v in values], cells[: len(values)])
    np.testing.assert_array_equal(schema.read(schema.frame(cells)), cells)
