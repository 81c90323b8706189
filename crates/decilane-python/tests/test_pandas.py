"""Results back in pandas, on the right rows."""

import pickle
from decimal import Decimal

import decilane
import pandas as pd
import pytest

MAX = 2**256 - 1


@pytest.fixture
def sorted_frame():
    return pd.DataFrame({"x": [Decimal("3.00"), Decimal("1.00"), None, Decimal("2.00")]}).sort_values("x")


@pytest.mark.parametrize(
    "doubled",
    [
        lambda frame: decilane.multiply(frame["x"], 2),
        lambda frame: decilane.round(decilane.add([0] * 4, frame["x"]) * 2, 2),
        lambda frame: frame["x"] + decilane.cast(frame["x"], "decimal(9,2)"),
        lambda frame: abs(-decilane.multiply(frame[["x"]], 2)),
        lambda frame: decilane.eval(frame, "x * 2 as y")["y"],
        lambda frame: decilane.eval(frame, "x * 2 as y", where="x > 0")["y"],
        lambda frame: decilane.eval(decilane.eval(frame, "x + 1 as y"), "y * 2 - 2 as y", where="y > 0")["y"],
        lambda frame: decilane.multiply(frame["x"], 2)[2::-1],
        lambda frame: pickle.loads(pickle.dumps(decilane.multiply(frame["x"], 2))),
    ],
)
def test_values_stay_on_their_rows_after_a_sort(sorted_frame, doubled):
    sorted_frame["y"] = doubled(sorted_frame).to_pandas()
    assert sorted_frame["y"].dropna().to_dict() == {0: 6, 1: 2, 3: 4}


@pytest.mark.parametrize("where", [None, "x > 1"])
@pytest.mark.parametrize("index", [[7, 7, 5], pd.Index(list("cba"), name="id"), [list("aab"), [2, 1, 0]]], ids=str)
def test_every_column_comes_back_as_it_was(index, where):
    frame = pd.DataFrame({"x": [Decimal("3.00"), Decimal("1.00"), Decimal("2.00")], "t": list("uvw")}, index=index)
    expected = frame if where is None else frame[frame["x"] > 1]
    pd.testing.assert_frame_equal(decilane.eval(frame, "*", where=where).to_pandas(), expected)


def test_an_index_is_still_a_column_and_groups_have_none():
    frame = pd.DataFrame({"x": [1, 2, 4]}, index=pd.Index(list("aba"), name="id"))
    assert decilane.eval(frame, "*").column_names == ["x", "id"]
    totals = decilane.eval(frame, "sum(x) as x", group_by="id").to_pandas()
    assert totals.to_dict() == {"id": {0: "a", 1: "b"}, "x": {0: 5, 1: 2}}


def test_operands_with_other_indexes_get_a_note():
    series = pd.Series([1, 2], name="x")
    with pytest.warns(decilane.Note, match="position") as notes:
        result = (decilane.add(series, 0) + series[::-1]).to_pandas()
    assert notes[0].filename == __file__
    assert (result.name, result.to_dict()) == ("x", {0: 3, 1: 3})


def test_no_integer_becomes_a_float():
    for values in ([2**63 - 1, None], [MAX, None]):
        back = decilane.eval(pd.DataFrame({"x": pd.Series(values, dtype=object)}), "x").to_pandas()["x"]
        assert (int(back[0]), back.isna().tolist()) == (values[0], [False, True])
    series = pd.Series([1, None, 3], dtype="Int64")
    assert series[decilane.greater(series, 1).to_pandas()].tolist() == [3]


def test_large_ints_are_exact():
    frame = pd.DataFrame({"wei": [10**30, -1, None], "odd": [object(), 1, "a"]})
    assert decilane.sum(frame["wei"]) == 10**30 - 1
    assert decilane.eval(frame, "sum(wei) as wei", "count(*) as n").to_pydict() == {"wei": [10**30 - 1], "n": [3]}
    with pytest.raises(decilane.InvalidTypeError) as caught:
        decilane.eval(frame, "odd")
    assert (caught.value.column, caught.value.row) == ("odd", 0)


def test_a_named_range_is_a_column_when_it_is_named():
    frame = pd.DataFrame({"#row": [5, 7]}, index=pd.RangeIndex(1, 3, name="id"))
    assert decilane.eval(frame, 'id * "#row" as y', where="id > 1").to_pandas()["y"].to_dict() == {2: 14}
    assert decilane.eval(frame, "*", where="true").column_names == ["#row"]
