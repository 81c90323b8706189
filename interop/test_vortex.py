"""Vortex files in both directions, with Vortex's own Python package as the peer."""

import datetime
import os
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
import vortex
import vortex.expr as ve
from pyarrow import feather

EDITIONS = [
    "core2025.05.0",
    "core2025.06.0",
    "core2025.10.0",
    "core2026.08.0",
    "core2026.08.1",
    "core2026.08.2",
    "core2026.08.3",
    "preview2026.08.0",
    "preview2026.11.0",
]
OWN_FIXTURES = Path(__file__).parent.parent / "crates/decilane-file/tests/fixtures"
FIXTURES = sorted(Path(os.environ.get("VORTEX_FIXTURES", OWN_FIXTURES)).glob("*.vortex"))


def integers(rng, rows, low, high):
    """Values between two limits, in one of the shapes that some encoding is for."""

    def anywhere():
        return rng.choice([low, high, rng.randint(low, high) >> rng.randrange(high.bit_length())])

    shape, last, step = rng.randrange(7), rng.choice([0, anywhere()]), rng.randint(-9, 99)
    base, spread = last, max(1, high >> rng.randrange(high.bit_length()))
    table = [anywhere() for _ in range(rng.choice([2, 30, 3000]))]
    outliers = rng.choice([0, 0, 0.0005, 0.05])
    for _ in range(rows):
        last = [
            last + step,
            base + rng.randrange(spread),
            rng.randint(-spread, spread),
            last + rng.randint(-spread, spread) // 1000,
            rng.choice(table) if rng.random() < 0.03 else last,
            rng.choice(table),
            last,
        ][shape]
        last = min(max(last, low), high)
        yield anywhere() if rng.random() < outliers else last


def random_table(seed, rows):
    rng = random.Random(seed)

    def column(dtype, low, high, convert=lambda value: value):
        nulls = rng.choice([0, 0, 0, 0.01, 0.5, 0.98, 1])
        gap = range(8192, 17000) if nulls else ()
        values = enumerate(integers(rng, rows, low, high))
        return pa.array([None if row in gap or rng.random() < nulls else convert(v) for row, v in values], dtype)

    columns = {"row": pa.array(range(rows), pa.int64())}
    for index, precision in enumerate([2, 9, 18, 19, 38, 38, 39, 57, 76, 76, 76]):
        scale, limit = rng.randint(0, precision), 10**precision - 1
        dtype = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
        columns[f"d{index}"] = column(dtype, -limit, limit, lambda v, s=scale: Decimal(f"{v}E-{s}"))
    for bits in [8, 16, 32, 64]:
        columns[f"i{bits}"] = column(f"int{bits}", -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        columns[f"u{bits}"] = column(f"uint{bits}", 0, 2**bits - 1)
    columns["flag"] = column(pa.bool_(), 0, 99, lambda value: value % 2 == 1)
    columns["text"] = column(pa.string(), 0, 10**9, lambda value: f"{value} Straße" * (value % 9))
    columns["day"] = column(pa.date32(), -(10**5), 10**5)
    columns["at"] = column(pa.timestamp("us", rng.choice([None, "UTC"])), -(10**16), 10**16)
    columns["f32"] = column(pa.float32(), -999, 999, lambda value: value / 4)
    columns["f64"] = column(pa.float64(), -(10**12), 10**12, lambda value: value / 7)
    return pa.table(columns)


def assert_equal(found, expected):
    assert found.column_names == expected.column_names
    for name, column in zip(expected.column_names, expected.columns, strict=True):
        if pa.types.is_decimal(column.type):
            dtype = found[name].type
            assert (dtype.precision, dtype.scale) == (column.type.precision, column.type.scale)
        assert found[name].cast(column.type).equals(column), name


def read_with_vortex(path, columns=None, expr=None):
    return vortex.open(str(path)).to_arrow(columns, expr=expr).read_all()


def write_with_decilane(decilane, folder, table, *flags):
    feather.write_feather(table, folder / "in.arrow")
    decilane("convert", folder / "in.arrow", folder / "ours.vortex", *flags)
    return folder / "ours.vortex"


@pytest.mark.parametrize("flags", [[], ["--compact"]])
@pytest.mark.parametrize("edition", EDITIONS)
def test_vortex_reads_random_tables(decilane, tmp_path, edition, flags):
    table = random_table(f"{edition}{flags}", 2500)
    ours = write_with_decilane(decilane, tmp_path, table, "--edition", edition, *flags)
    assert_equal(read_with_vortex(ours), table)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_vortex_reads_our_copy_of_each_fixture(decilane, tmp_path, fixture):
    expected = feather.read_table(fixture.with_suffix(".arrow"))
    for edition in [EDITIONS[0], "core2026.08.3", EDITIONS[-1]]:
        for flags in [[], ["--compact"]]:
            decilane("convert", fixture, tmp_path / "ours.vortex", "--edition", edition, *flags)
            assert_equal(read_with_vortex(tmp_path / "ours.vortex"), expected)


@pytest.mark.parametrize(
    ("seed", "rows", "flags"),
    [
        (1, 20_000, ["--edition", EDITIONS[0]]),
        (2, 20_000, []),
        (3, 20_000, ["--compact"]),
        (4, 20_000, ["--edition", EDITIONS[-1]]),
        (5, 20_000, ["--edition", EDITIONS[-1], "--compact"]),
        (6, 140_000, ["--edition", EDITIONS[-1]]),
    ],
)
def test_filtered_scans_return_the_right_rows(decilane, tmp_path, seed, rows, flags):
    table = random_table(seed, rows)
    ours = write_with_decilane(decilane, tmp_path, table, *flags)
    for name in table.column_names:
        values, column = table[name].to_pylist(), ve.column(name)
        valid = sorted(value for value in values if value is not None)
        dtype = vortex.DType.from_arrow(table[name].type, non_nullable=False)
        for value in {valid[0], valid[len(valid) // 2], valid[-1]} if valid else []:
            literal = vortex.array(pa.array([value, None], table[name].type)).scalar_at(0)
            literal = ve.literal(dtype, literal)
            for operator in ["__lt__", "__eq__", "__ge__"]:
                found = read_with_vortex(ours, ["row"], getattr(column, operator)(literal))
                holds = (v is not None and getattr(v, operator)(value) for v in values)
                expected = [row for row, does in enumerate(holds) if does]
                assert found["row"].to_pylist() == expected, (name, operator, value)


def write_with_vortex(table, path, mode):
    if mode == "compact":
        vortex.io.VortexWriteOptions.compact().write(table, str(path))
    else:
        vortex.io.write(table, str(path), edition=mode)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mode", ["compact", EDITIONS[0], "core2026.08.3", EDITIONS[-1]])
def test_we_read_random_tables(decilane, tmp_path, mode, seed):
    table = random_table(f"{mode}{seed}", [1, 1500, 9000, 20_000][seed])
    write_with_vortex(table, tmp_path / "theirs.vortex", mode)
    decilane("convert", tmp_path / "theirs.vortex", tmp_path / "out.arrow")
    assert_equal(feather.read_table(tmp_path / "out.arrow"), table)


def test_a_column_that_we_do_not_decode_hinders_no_other(decilane, tmp_path):
    columns = {"n": [1, 2], "tags": [["a"], []], "at": [datetime.time(1), None], "raw": [b"a", b""]}
    path = tmp_path / "mixed.vortex"
    vortex.io.write(pa.table(columns), str(path))
    assert decilane("eval", path, "sum(n) as total") == "total\n3\n"
    assert "column `tags`: the type list is not supported" in decilane("eval", path, "tags", status=1)
    assert decilane("inspect", path).count("(not supported)") == 2
    assert decilane("eval", path, "raw") == "raw\n0x61\n0x\n"


@pytest.mark.parametrize("path", sorted((OWN_FIXTURES.parent / "golden").glob("*.vortex")), ids=lambda path: path.name)
def test_vortex_reads_the_golden_files_as_we_do(decilane, tmp_path, path):
    decilane("convert", path, tmp_path / "ours.arrow")
    theirs = vortex.open(str(path)).to_arrow().read_all()
    assert theirs.to_pydict() == feather.read_table(tmp_path / "ours.arrow").to_pydict()


def floats(rng, shape, rows):
    """Prices suit ALP and measurements its other form. The odd values become patches in both."""
    odd = [float("nan"), float("inf"), -float("inf"), -0.0, 5e-324, 1e30, 1 / 3]
    usual = {
        "prices": lambda: rng.randrange(-(10**6), 10**6) / 100,
        "measurements": lambda: rng.gauss(50, 10),
        "few": lambda: rng.choice([0.25, 19.99, 1 / 7]),
    }[shape]
    values = (rng.choice(odd) if rng.random() < 0.01 else usual() for _ in range(rows))
    return [None if rng.random() < 0.05 else value for value in values]


@pytest.mark.parametrize("dtype", [pa.float32(), pa.float64()], ids=str)
@pytest.mark.parametrize(
    ("mode", "shape", "encoding"),
    [
        ("core2026.08.3", "prices", "alp"),
        ("core2026.08.3", "measurements", "alprd"),
        ("core2026.08.3", "few", "dict"),
        (EDITIONS[0], "prices", "alp"),
        (EDITIONS[0], "measurements", "alprd"),
        ("compact", "prices", "pco"),
        ("compact", "measurements", "pco"),
    ],
)
def test_we_read_every_bit_of_compressed_floats(decilane, tmp_path, mode, shape, encoding, dtype):
    table = pa.table({"x": pa.array(floats(random.Random(shape), shape, 150_000), dtype)})
    write_with_vortex(table, tmp_path / "theirs.vortex", mode)
    assert encoding in decilane("inspect", tmp_path / "theirs.vortex")
    decilane("convert", tmp_path / "theirs.vortex", tmp_path / "out.arrow")
    assert repr(feather.read_table(tmp_path / "out.arrow")["x"].to_pylist()) == repr(table["x"].to_pylist())
