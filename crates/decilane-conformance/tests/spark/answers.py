"""Asks Spark for the types and values of decimal operations, and writes `answers.tsv`.

It needs `pip install pyspark` and Java.
"""

import random
from decimal import Decimal
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

TYPES = [(1, 0), (5, 5), (9, 2), (12, 6), (18, 4), (20, 0), (28, 20), (38, 0), (38, 6), (38, 18), (38, 37)]
OPERATORS = ["+", "-", "*", "/"]


def number(chance, precision, scale):
    digits = chance.choice([precision, chance.randint(1, precision)])
    unscaled = chance.randrange(10**digits) * chance.choice([1, 1, -1])
    return format(Decimal(f"{unscaled}e-{scale}"), "f")


def answer(spark, select, columns, rows):
    """The rows come as text from a table, so that Spark has no literal to give a type of its own."""
    table = spark.createDataFrame(rows, [f"text{index}" for index in range(len(columns))])
    typed = [f"cast(text{index} as {dtype}) as c{index}" for index, dtype in enumerate(columns)]
    result = table.selectExpr(*typed).selectExpr(*select)
    for field, value in zip(result.schema, result.first(), strict=True):
        text = "null" if value is None else format(value, f".{field.dataType.scale}f")
        yield field.dataType.simpleString(), text


def lines(spark, loses_precision):
    spark.conf.set("spark.sql.decimalOperations.allowPrecisionLoss", loses_precision)
    chance = random.Random(76)
    names = [f"decimal({precision},{scale})" for precision, scale in TYPES]
    for position, (lhs, name) in enumerate(zip(TYPES, names, strict=True)):
        values = [number(chance, *lhs) for _ in range(3)]
        results = answer(spark, ["sum(c0)", "avg(c0)"], [name], [[value] for value in values])
        for aggregate, result in zip(["sum", "avg"], results, strict=True):
            yield [loses_precision, aggregate, name, " ".join(values), "", "", *result]
        for other in {position, *chance.sample(range(len(TYPES)), 4)}:
            row = [number(chance, *lhs), number(chance, *TYPES[other])]
            # Spark throws, even without ANSI, for a remainder whose quotient is too long.
            has_remainder = abs(Decimal(row[0])) < abs(Decimal(row[1])) * 10**38
            operators = OPERATORS + ["%"] * has_remainder
            select = [f"c0 {operator} c1" for operator in operators]
            results = answer(spark, select, [name, names[other]], [row])
            for operator, result in zip(operators, results, strict=True):
                yield [loses_precision, operator, name, row[0], names[other], row[1], *result]


if __name__ == "__main__":
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    session = builder.config("spark.sql.ansi.enabled", "false").getOrCreate()
    text = f"# Spark {pyspark.__version__}: allowPrecisionLoss, operation, two operands and the result\n"
    for setting in ["true", "false"]:
        text += "".join("\t".join(line) + "\n" for line in lines(session, setting))
    Path(__file__).with_name("answers.tsv").write_text(text)
