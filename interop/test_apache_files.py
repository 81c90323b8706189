"""Decimal files from Apache's parquet-testing and arrow-testing repositories."""

import csv
import gzip
import io
import json
import os
from fractions import Fraction
from pathlib import Path

import pytest

FILES = Path(os.environ.get("APACHE_TEST_FILES", "missing"))
pytestmark = pytest.mark.skipif(not FILES.is_dir(), reason="APACHE_TEST_FILES is not a folder")


def expected_columns(stem):
    """Each column's name, type and unscaled values, from the JSON beside an Arrow file."""
    contents = json.loads(gzip.decompress((FILES / f"arrow/{stem}.json.gz").read_bytes()))
    for index, field in enumerate(contents["schema"]["fields"]):
        columns = [batch["columns"][index] for batch in contents["batches"]]
        rows = [row for column in columns for row in zip(column["VALIDITY"], column["DATA"], strict=True)]
        yield field["name"], field["type"], [int(value) if valid else None for valid, value in rows]


@pytest.mark.parametrize("stem", ["int32_decimal", "byte_array_decimal", "fixed_length_decimal"])
def test_parquet(decilane, stem):
    path = FILES / f"parquet/{stem}.parquet"
    assert decilane("eval", path, "value").split() == ["value"] + [f"{n}.00" for n in range(1, 25)]
    assert decilane("eval", path, "sum(value) as total").split() == ["total", "300.00"]


@pytest.mark.parametrize("framing", ["arrow_file", "stream"])
@pytest.mark.parametrize("stem", ["cpp-21.0.0/generated_decimal32", "cpp-21.0.0/generated_decimal256"])
def test_arrow_reads_exactly(decilane, stem, framing):
    rows = list(csv.DictReader(io.StringIO(decilane("convert", FILES / f"arrow/{stem}.{framing}", "-"))))
    for name, dtype, values in expected_columns(stem):
        assert [Fraction(row[name]) * 10 ** dtype["scale"] if row[name] else None for row in rows] == values


@pytest.mark.parametrize("framing", ["arrow_file", "stream"])
@pytest.mark.parametrize("stem", ["0.14.1/generated_decimal", "1.0.0-littleendian/generated_decimal"])
def test_arrow_beyond_its_precision_is_refused(decilane, stem, framing):
    for name, dtype, values in expected_columns(stem):
        beyond = [row for row, value in enumerate(values, 1) if abs(value or 0) >= 10 ** dtype["precision"]]
        printed = decilane("eval", FILES / f"arrow/{stem}.{framing}", f"count({name})", status=1 if beyond else 0)
        if beyond:
            assert f"overflow in column `{name}`, row {beyond[0]}:" in printed
        else:
            assert printed.split()[1] == str(len(values) - values.count(None))
