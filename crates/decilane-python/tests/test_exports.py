"""Files as people bring them, through `eval` and through Dask."""

import datetime
import gzip
import inspect
import json
import warnings
from decimal import Decimal
from pathlib import Path

import decilane
import decilane.dask
import pyarrow as pa
import pytest
from decilane import _options

COMMAND_TESTS = Path(__file__).parents[2] / "decilane-cli" / "tests"
SWITCHES = {"--no-header", "--short-rows", "--ignore-units"}


def cases():
    for name in ["exports.jsonl", "readings.jsonl", "on-chain.jsonl", "tokens.jsonl"]:
        for case in map(json.loads, (COMMAND_TESTS / name).read_text().splitlines()):
            is_of_the_command = "shell" in case["id"] or any("--output" in word for word in case["args"])
            if not is_of_the_command and not any(file.endswith(".zst") for file in case["files"]):
                yield pytest.param(case, id=case["id"])


def as_call(words):
    expressions, options = [], {}
    words = iter(words)
    for word in words:
        name = word.removeprefix("--").replace("-", "_")
        if not word.startswith("--"):
            expressions.append(word)
        elif word in SWITCHES:
            options[name] = True
        elif name == "type":
            options["types"] = dict([next(words).split("=")])
        elif name == "null":
            options.setdefault(name, []).append(next(words))
        elif name == "group_by":
            options[name] = next(words).replace("), ", ")|").replace("size,", "size|").split("|")
        else:
            options[name] = int(next(words)) if name in ("header_line", "footer_rows") else next(words)
    return expressions, options


@pytest.mark.parametrize("evaluate", [decilane.eval, decilane.dask.eval], ids=["here", "dask"])
@pytest.mark.parametrize("case", list(cases()))
def test_the_cases_of_the_command(case, evaluate, tmp_path):
    for name, text in case["files"].items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = text.encode(case.get("encoding", "utf-8"))
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    expressions, options = as_call(case["args"][2:])
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        if "error" in case:
            with pytest.raises((decilane.Error, OSError)) as raised:
                evaluate(tmp_path / case["args"][1], *expressions, **options)
            # Python counts rows from 0.
            assert all(word in str(raised.value) for word in case["error"] if not word.startswith("row "))
            return
        table = evaluate(tmp_path / case["args"][1], *expressions, **options)
    assert [note.category for note in notes] == [decilane.Note] * ("note" in case)
    assert all(word in str(notes[0].message) for word in case.get("note", []))
    decilane.write(table, tmp_path / "result", output_format="csv")
    assert (tmp_path / "result").read_text() == case["stdout"]


def test_every_option_has_a_type():
    def named(function):
        return set(inspect.signature(function).parameters)

    for function in [decilane.read, decilane.eval, decilane.dask.eval]:
        assert set(_options.READING) - named(function) == set(_options.ReadOptions.__annotations__)
    everything = {*_options.READING, *_options.WRITING}
    assert everything - named(decilane.write) == set(_options.WriteOptions.__annotations__)


@pytest.mark.parametrize("options", [{"encodng": "utf-8"}, {"bom": True}, {"no_header": "yes"}, {"null": [1]}])
def test_a_wrong_option_is_named(options, tmp_path):
    with pytest.raises(decilane.InvalidTypeError, match=next(iter(options))):
        decilane.read(tmp_path / "any.csv", **options)


def test_text_in_a_table_is_read_as_it_is_used():
    table = pa.table({"paid": ["01/02/2026", "03/01/2026", None], "amount": ["1.50 CHF", "open", "2 CHF"]})
    result = decilane.eval(table, "max(paid) as last", "sum(amount) as total", date_format="day-first", null="open")
    assert result.to_pydict() == {"last": [datetime.date(2026, 2, 1)], "total": [Decimal("3.50")]}
    with pytest.raises(decilane.InvalidArgumentError, match="encoding"):
        decilane.eval(table, "paid", encoding="gbk")


def test_a_file_for_a_european_spreadsheet(tmp_path):
    table = pa.table({"shop": ["Café"], "amount": [Decimal("1234.50")]})
    decilane.write(table, tmp_path / "out.csv.gz", output_decimal_mark="comma", bom=True)
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == "shop;amount\nCafé;1234,50\n".encode("utf-8-sig")
    assert pa.table(decilane.read(tmp_path / "out.csv.gz")).to_pydict() == table.to_pydict()
