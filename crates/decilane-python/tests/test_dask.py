import os
import signal
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import decilane
import decilane.dask
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from oracle import rounded, values

TOP = 10**76 - 1


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def write(folder, *texts):
    paths = [folder / f"{index:02}.csv" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


class KillOnce(WorkerPlugin):
    """Kills the first worker that has finished three partial results, with those in its memory."""

    def __init__(self, marker):
        self.marker, self.finished = marker, 0

    def transition(self, key, start, finish, **_):
        self.finished += key.startswith("aggregate") and (start, finish) == ("executing", "memory")
        if self.finished == 3:
            try:
                with open(self.marker, "x") as marker:
                    marker.write(str(os.getpid()))
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_changes_nothing(client, tmp_path):
    files = [[(row % 7, value) for row, value in enumerate(values(400, 20 + 2 * n, n % 6, n))] for n in range(20)]
    lines = ["".join(f"{key},{'' if value is None else value}\n" for key, value in rows) for rows in files]
    paths = write(tmp_path, *(f"key,x\n{text}" for text in lines))
    (tmp_path / "whole.txt").write_text("key,x\n" + "".join(lines))
    query = ["sum(x) as total", "avg(x) as mean", "min(x) as least", "count(x) as n"]
    query.append("round(sum(x / 3), 9, 'down') as thirds")
    options = {"where": "key != 3", "group_by": "key"}

    client.register_plugin(KillOnce(tmp_path / "killed"), name="killer")
    result = decilane.dask.eval(paths, *query, **options).to_pydict()
    client.unregister_worker_plugin("killer")
    assert int((tmp_path / "killed").read_text()) not in client.run(os.getpid).values()

    assert repr(result) == repr(decilane.eval(tmp_path / "whole.txt", *query, **options).to_pydict())
    groups = defaultdict(list)
    for key, value in (row for rows in files for row in rows if row[0] != 3 and row[1]):
        groups[key].append(Fraction(value))
    groups = [groups[key] for key in sorted(groups)]
    assert result["total"] == [sum(group) for group in groups]
    assert result["thirds"] == [rounded(sum(group) / 3, 9, "down") for group in groups]


@pytest.fixture(params=["cluster", "one process"])
def evaluate(request):
    return request.getfixturevalue("client") and decilane.dask.eval if request.param == "cluster" else decilane.eval


def test_only_the_final_total_has_to_fit(evaluate, tmp_path):
    paths = write(tmp_path, *[f"x\n{TOP}\n{TOP}\n"] * 9, *[f"x\n{-TOP}\n{-TOP}\n"] * 9, "x\n5\n")
    assert evaluate(paths, "sum(x) as x").to_pydict() == {"x": [5]}
    with pytest.raises(OverflowError):
        evaluate(paths[:10], "sum(x)")


@pytest.mark.parametrize("expression", ["x / 3", "sum(x / 3)", "max(x / 3)"])
def test_a_note_from_many_files_is_given_once(evaluate, tmp_path, expression):
    paths = write(tmp_path, "x\n3\n", *["x\n4\n"] * 10)
    with pytest.warns(decilane.Note, match="cut off after 4 places") as caught:
        evaluate(paths, expression)
    assert [each.filename for each in caught if each.category is decilane.Note] == [__file__]


def test_thirds_from_many_files_make_a_whole(evaluate, tmp_path):
    paths = write(tmp_path, *["x\n1\n"] * 12)
    found = evaluate(paths, "floor(sum(x / 3)) as whole", "whole * avg(x / 7) as v", quotient_scale=10)
    assert found.to_pydict() == {"whole": [4], "v": [Decimal("0.5714285714")]}


def test_files_of_different_types_and_layouts_combine(evaluate, tmp_path):
    paths = write(tmp_path, "key,x\n 7,1\n", "X;Key\n0.001;007\n", "key,x\n", "key,x\n7,\n")
    pq.write_table(pa.table({"key": ["7"], "x": pa.array([10**70], pa.decimal256(76, 0))}), tmp_path / "t.parquet")
    paths.append(tmp_path / "t.parquet")
    small = Decimal("0.001")
    assert evaluate(paths, "sum(x) as x", group_by="key").to_pydict() == {"key": ["007", "7"], "x": [small, 10**70 + 1]}
    assert evaluate(paths, "*", where="x < 2").to_pydict() == {"key": ["7", "007"], "x": [1, small]}


@pytest.mark.parametrize(
    "second, query, kind, row, mention",
    [
        ("x\n1\n0\n", "sum(1 / x)", ZeroDivisionError, 1, "division by zero"),
        ("x\n1\nopen\n", "sum(x)", ValueError, 1, "line 3"),
        (f"x\n{TOP}\n", "sum(x)", OverflowError, 0, "decimal\\(76,1\\)"),
        ("y\n1\n", "sum(x)", ValueError, None, "no column `x`"),
        ("x,y\n1,2\n", "*", ValueError, None, "no column `y`"),
        ("x\n2026-01-31\n", "min(x)", TypeError, None, "date"),
    ],
)
def test_an_error_names_its_file(evaluate, tmp_path, second, query, kind, row, mention):
    paths = write(tmp_path, "x\n1.5\n", second)
    with pytest.raises(kind, match=f"01.csv: .*{mention}") as caught:
        evaluate(paths, query)
    assert (caught.value.path, caught.value.row) == (str(paths[1]), row)


def test_a_pattern_is_matched_and_a_changed_file_is_read_again(client, tmp_path):
    for number in (1, 2):
        write(tmp_path, f"x\n{number}\n", "x\n10\n")
        assert decilane.dask.eval(tmp_path / "*.csv", "sum(x) as x", client=client).to_pydict() == {"x": [10 + number]}
    with pytest.raises(FileNotFoundError):
        decilane.dask.eval(tmp_path / "*.parquet", "sum(x)")
    with pytest.raises(ValueError, match="at least one file"):
        decilane.dask.eval([], "sum(x)")


def test_text_in_any_file_makes_a_column_text(tmp_path):
    paths = write(tmp_path, "a\ntrue\n", "a\n2\n", "a\nx\n")
    assert decilane.eval(paths, "a").to_pydict() == {"a": ["true", "2", "x"]}


@pytest.mark.parametrize(
    "texts, total",
    [
        (["k;x\na;1.250\n", "k;x\na;1.250\nb;0,85\n"], "2500.85"),
        (["k;x\na;0,85\n", "X;K\n1.250;a\n"], "1250.85"),
        (["k;x\na;1,250\n", "k;x\na;0.5\n"], "1250.5"),
        (["k;x\na;1,250\n", "k;x\na;0,5\n"], "1.750"),
        (["k;x\na;1.250\n", "k;x\na;7\n"], "8.250"),
        # Each has only one reading.
        (["k;x\na;1.5\n", "k;x\na;2,5\n"], "4.0"),
    ],
)
def test_any_file_settles_the_decimal_mark_of_the_others(evaluate, tmp_path, texts, total):
    assert str(evaluate(write(tmp_path, *texts), "sum(x) as x")["x"].to_pylist()[0]) == total


@pytest.mark.parametrize(
    "texts, query, culprit, mention",
    [
        (["k;x\na;1.5\n", "k;x\na;2,5\n", "k;x\na;1.250\n"], "sum(x)", 2, "ambiguous"),
        (["k;x\na;1.250\n", "k;x\n0,5;7\n"], "sum(x)", 0, "ambiguous"),
        (["k,x\na,1.250\n", 'k,x\na,"0,85"\n'], "sum(x)", 0, "ambiguous"),
        (["k;x\na;$5\n", "k;x\na;5 €\n"], "sum(x)", 1, "another currency"),
        (["x\n900\n25000\n", "x\nunknown\n"], "max(x)", 1, "unknown"),
    ],
)
def test_what_one_file_would_refuse_several_do(evaluate, tmp_path, texts, query, culprit, mention):
    with pytest.raises(decilane.ParseError, match=f"0{culprit}.csv: .*{mention}"):
        evaluate(write(tmp_path, *texts), query)


def test_numbers_as_text_combine_across_files(evaluate, tmp_path):
    paths = write(tmp_path, "x\n0.5\n")
    for index, cells in enumerate([["900"], [None, ""], ["25000"]]):
        paths.append(tmp_path / f"{index}.parquet")
        pq.write_table(pa.table({"x": cells}), paths[-1])
    assert evaluate(paths, "max(x) as x").to_pydict() == {"x": [25000]}


@pytest.mark.parametrize("bad_row, query", [("0", "sum(1 / x)"), ("0", "1 / x"), ("1,2", "sum(x)")])
def test_the_first_failing_file_is_named_although_a_later_one_fails_sooner(evaluate, tmp_path, bad_row, query):
    paths = write(tmp_path, "x\n" + "1\n" * 500_000 + f"{bad_row}\n", *[f"x\n1\n{bad_row}\n"] * 9)
    with pytest.raises(decilane.Error) as caught:
        evaluate(paths, query)
    assert caught.value.path == str(paths[0])
