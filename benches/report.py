"""The medians of several runs of `versus`, as a table and a chart. docs/performance.md says how to run this."""

import argparse
import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

SETS = {"a": "a: 9 digits", "b": "b: 18", "c": "c: 15 in i128", "d": "d: 30 to 37", "e": "e: 36 to 70"}


class Cell(NamedTuple):
    ratio: float
    ours: float
    peer: float


def measure(command: list[str], runs: int) -> dict[str, dict[str, Cell]]:
    seen: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(runs):
        for line in subprocess.run([*command, "--json"], check=True, capture_output=True).stdout.splitlines():
            row = json.loads(line)
            seen[row["op"]][row["set"]].append(Cell(row["peer_ns"] / row["ours_ns"], row["ours_ns"], row["peer_ns"]))
    return {
        op: {name: Cell(*map(statistics.median, zip(*cells, strict=True))) for name, cells in by_set.items()}
        for op, by_set in seen.items()
    }


def print_table(results: dict[str, dict[str, Cell]]) -> None:
    def show(cell: Cell | None) -> str:
        return f"{cell.ratio:.{2 if cell.ratio < 1.1 else 1}f} ({cell.ours:.2f})" if cell else ""

    print("| op |", *(f"{name} |" for name in SETS))
    print("|---|" + "--:|" * len(SETS))
    for op, by_set in results.items():
        print(f"| {op} |", *(f"{show(by_set.get(name))} |" for name in SETS))


def draw(results: dict[str, dict[str, Cell]], path: Path) -> None:
    from matplotlib import pyplot

    ops = [op for op in results if not op.endswith(("_default", "_checked", "_bare"))]
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "decilane"})
    figure, axes = pyplot.subplots(figsize=(8, 6), layout="constrained")
    for (name, label), marker in zip(SETS.items(), "osD^v", strict=True):
        points = [(results[op][name].ratio, row) for row, op in enumerate(ops) if name in results[op]]
        axes.scatter(*zip(*points, strict=True), label=label, marker=marker, alpha=0.8)
    axes.axvline(1, color="black")
    axes.set(xscale="log", xlabel="Times faster than the faster of arrow-rs and Vortex", ylim=(len(ops) - 0.5, -0.5))
    ticks = [1, 2, 3, 5, 10, 20, 30]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(range(len(ops)), ops)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(SETS))
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    parser.add_argument("versus", nargs=argparse.REMAINDER, help="a release build of versus, and its arguments")
    arguments = parser.parse_args()
    results = measure(arguments.versus, arguments.runs)
    print_table(results)
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
