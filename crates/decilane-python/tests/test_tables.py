from decimal import Decimal

import decilane
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import from_unscaled, values

WIDE = pa.table({"id": range(500), 'a "b"': pa.array(values(500, 76, 18, 1), pa.decimal256(76, 18))})


@pytest.mark.parametrize(
    "name, options",
    [
        ("t.csv", {}),
        ("t.parquet", {}),
        ("t.arrow", {}),
        ("t.vortex", {"edition": "core2026.08.3"}),
        ("t.vortex", {"edition": "preview2026.11.0", "compact": True}),
    ],
)
def test_files_keep_every_digit(tmp_path, name, options):
    decilane.write(WIDE, tmp_path / name, **options)
    types = {'a "b"': pa.decimal256(76, 18)}
    assert pa.table(decilane.read(str(tmp_path / name), types=types)).equals(WIDE)
    swapped = WIDE.column_names[::-1]
    assert pa.table(decilane.read(tmp_path / name, columns=swapped, types=types)).equals(WIDE.select(swapped))


def test_pyarrow_reads_what_is_written(tmp_path):
    decilane.write(WIDE, tmp_path / "t.parquet")
    assert pq.read_table(tmp_path / "t.parquet").equals(WIDE)


def test_uncompressed_wide_columns_are_pointed_out(tmp_path):
    with pytest.warns(decilane.Note, match="preview2026.11.0"):
        decilane.write(WIDE, tmp_path / "t.vortex")


def test_a_filter_guards_its_rows():
    table = pa.table({"a": [1, 2, 3], "b": [4, 0, 8]})
    assert decilane.eval(table, "a / b as q", where="b != 0").to_pydict() == {"q": [Decimal("0.25"), Decimal("0.375")]}
    assert pa.table(decilane.eval(table, "a / b as q", where="b < 0")).shape == (0, 1)
    assert decilane.eval(table, "count(*) as n").to_pydict() == {"n": [3]}
    with pytest.raises(ZeroDivisionError) as caught:
        decilane.eval(table.to_reader(max_chunksize=1), "a / b as q")
    assert (caught.value.column, caught.value.row) == ("q", 1)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "t.parquet"
    path.write_text("earlier")
    with pytest.raises(OverflowError) as caught:
        decilane.write(pa.table({"x": from_unscaled([1] * 70_000 + [100], pa.decimal128(2, 0))}), path)
    assert (caught.value.column, caught.value.row) == ("x", 70_000)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("t.parquet", "earlier")]


@pytest.mark.parametrize(
    "call, kind, mention",
    [
        (lambda: decilane.read("missing.csv"), FileNotFoundError, "missing.csv"),
        (lambda: decilane.write(WIDE, "missing/t.csv"), FileNotFoundError, "missing/t.csv"),
        (lambda: decilane.read("damaged.parquet"), ValueError, "damaged.parquet"),
        (lambda: decilane.read("t.csv", "amont"), ValueError, "did you mean `amount`"),
        (lambda: decilane.eval("t.csv", "sum(amount)"), ValueError, "line 3 of t.csv"),
        (lambda: decilane.eval(WIDE, "id +"), ValueError, "id +"),
        (lambda: decilane.eval(WIDE), ValueError, "at least one expression"),
        (lambda: decilane.eval(WIDE, ["id"]), TypeError, "not list"),
        (lambda: decilane.eval({"id": [1]}, "id"), TypeError, "not dict"),
        (lambda: decilane.eval(WIDE["id"], "id"), TypeError, "table"),
        (lambda: decilane.eval(WIDE, "id", types={"di": "i32"}), ValueError, "no column"),
        (lambda: decilane.write(WIDE, "t.parquet", compact=True), ValueError, ".vortex"),
        (lambda: decilane.write(WIDE, "t.vortex", edition="new"), ValueError, "preview2026.11.0"),
    ],
)
def test_errors_name_their_cause(tmp_path, monkeypatch, call, kind, mention):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("amount\n1.50\nopen\n")
    (tmp_path / "damaged.parquet").write_text("PAR1")
    with pytest.raises(kind, match=mention):
        call()


def test_totals_are_not_summed_twice(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,x\na,3\nb,4\nTotal,7\n")
    with pytest.raises(decilane.ParseError, match=r"line 4 .* totals"):
        decilane.eval(path, "sum(x)")
    assert decilane.read(path, "x", footer_rows=0).to_pydict() == {"x": [3, 4, 7]}
    assert decilane.eval([path, path], "sum(x) as x", footer_rows=1).to_pydict() == {"x": [14]}
    with pytest.raises(ValueError, match="negative"):
        decilane.read(path, footer_rows=-1)


def test_the_line_of_the_header_can_be_given(tmp_path):
    (tmp_path / "t.csv").write_text("From,May\nid,x\na,7\n")
    assert decilane.read(tmp_path / "t.csv", "x", header_line=2).to_pydict() == {"x": [7]}
    assert decilane.eval([tmp_path / "t.csv"], "x", header_line=2).to_pydict() == {"x": [7]}
    with pytest.raises(ValueError, match="from 1"):
        decilane.read(tmp_path / "t.csv", header_line=-1)


def test_a_decimal_mark_settles_a_doubt(tmp_path):
    (tmp_path / "t.csv").write_text("item;x\ntea;1,234\n")
    with pytest.raises(ValueError, match="decimal_mark"):
        decilane.read(tmp_path / "t.csv")
    assert decilane.read(tmp_path / "t.csv", "x", decimal_mark=",").to_pydict() == {"x": [Decimal("1.234")]}
    assert decilane.eval([tmp_path / "t.csv"], "x", decimal_mark="point").to_pydict() == {"x": [1234]}


def test_the_faulty_part_of_an_expression_is_marked():
    with pytest.raises(ValueError) as caught:
        decilane.eval(WIDE, "1 + idd")
    assert caught.value.__notes__ == ["1 + idd\n    ^^^"]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_text_that_spells_numbers_is_ranked_as_numbers(kind):
    column = pa.chunked_array([pa.array(["900"], kind), pa.array(["25000", None], kind)])
    reader = pa.table({"x": column}).to_reader()
    assert decilane.eval(reader, "max(x) as x").to_pydict() == {"x": [25000]}
    assert (decilane.min(column), decilane.max(column)) == (900, 25000)
    assert decilane.less(column, pa.array(["1000"] * 3)).to_pylist() == [True, False, None]
    assert decilane.equal(column, pa.array(["900.0"] * 3)).to_pylist() == [False, False, None]
    assert decilane.max(pa.array(["rye", "tea"], kind)) == "tea"
    with pytest.raises(decilane.ParseError, match="9o0") as caught:
        decilane.max(pa.array(["900", "25000", "9o0"], kind))
    assert caught.value.row == 2
