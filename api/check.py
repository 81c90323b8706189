"""Fails if an entry of the released API has gone or changed. docs/testing.md says how to run it."""

import argparse
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RELEASED = HERE / "released"
# These serve the other crates, or have no library.
UNLISTED_CRATES = {"decilane-threads", "decilane-cli", "decilane-python"}
# No program relies on a trait that is missing, or on one that stable Rust cannot name.
NO_PROMISE = re.compile(r"^impl(<.*>)? !|core::marker::(Freeze|UnsafeUnpin|StructuralPartialEq) for")
# rustdoc names a type by the private module that defines it, which may change freely.
INNER_MODULES = re.compile(r"\b(?<!::)([a-z_0-9]+::)(?:[a-z_0-9]+::)+(?=[A-Z]|i256)")
OWN_PATH = re.compile(r"^(?!impl).*?\bdecilane[\w:]*")
PROTOCOL_METHODS = re.compile(r"__(arrow_c_\w+|len|getitem|reduce)__")


def output_of(*command: str | Path, **environment: str) -> str:
    return subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def rust_listings() -> Iterator[tuple[str, list[str]]]:
    workspace = json.loads(output_of("cargo", "metadata", "--no-deps", "--format-version=1"))
    output_of(
        *["cargo", "doc", "--quiet", "--workspace", "--all-features", "--no-deps", "--locked"],
        RUSTDOC=str(HERE / "rustdoc"),
        RUSTDOCFLAGS="-Zunstable-options --output-format json",
    )
    for package in workspace["packages"]:
        if package["name"] in UNLISTED_CRATES:
            continue
        docs = Path(workspace["target_directory"], "doc", package["name"].replace("-", "_") + ".json")
        entries = output_of("cargo", "run", "--quiet", "--locked", "--manifest-path", HERE / "Cargo.toml", docs)
        items = [without_inner_modules(entry) for entry in entries.splitlines() if not NO_PROMISE.search(entry)]
        yield package["name"], [f"feature {name}" for name in package["features"]] + items


def without_inner_modules(entry: str) -> str:
    own_path = OWN_PATH.match(entry)
    end = own_path.end() if own_path else 0
    return entry[:end] + INNER_MODULES.sub(r"\1", entry[end:])


def parameter_entries(name: str, function: Callable[..., Any]) -> Iterator[str]:
    """One for each parameter, so that an optional one may be added, and one for all that are required."""
    parameters = inspect.signature(function).parameters.values()
    required = []
    for position, parameter in enumerate(parameters):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {position}"
        yield f"{name}({parameter.replace(annotation=parameter.empty)}): {parameter.kind.description}{place}"
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
            required.append(parameter.name)
    yield f"{name} requires ({', '.join(required)})"


def class_entries(name: str, class_: type) -> Iterator[str]:
    yield from (f"{name} is a {base.__name__}" for base in class_.__mro__[1:])
    for member in sorted(vars(class_)):
        if not member.startswith("_") or PROTOCOL_METHODS.fullmatch(member):
            yield f"{name}.{member}"
            if callable(getattr(class_, member)):
                yield from parameter_entries(f"{name}.{member}", getattr(class_, member))


def python_listing() -> Iterator[str]:
    package = Path(importlib.import_module("decilane").__path__[0])
    for module_name in ["decilane", *(f"decilane.{path.stem}" for path in sorted(package.glob("[a-z]*.py")))]:
        module = importlib.import_module(module_name)
        for name in module.__all__:
            item = getattr(module, name)
            describe = class_entries if inspect.isclass(item) else parameter_entries
            yield from describe(f"{module_name}.{name}", item)


def command_listing(command: Path) -> Iterator[str]:
    overview = output_of(command, "--help")
    subcommands = re.findall(r"^  ([a-z]+)", overview.split("Commands:")[1].split("Options:")[0], re.MULTILINE)
    for words in [[], *([name] for name in subcommands if name != "help")]:
        text = output_of(command, *words, "--help")
        yield from re.findall(r"^Usage: (.*)", text, re.MULTILINE)
        for short, long, value in re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( <)?", text, re.MULTILINE):
            yield from (
                " ".join(["decilane", *words, flag]) + (" VALUE" if value else "") for flag in (short, long) if flag
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path, help="the built `decilane`")
    parser.add_argument("--release", action="store_true", help="also add today's new entries to the listings")
    arguments = parser.parse_args()

    listings = dict(rust_listings())
    listings["python"] = list(python_listing())
    listings["command"] = list(command_listing(arguments.command))

    released = {path.stem: path.read_text().splitlines() for path in sorted(RELEASED.glob("*.txt"))}
    lost = [
        f"{name}: {entry}"
        for name, entries in released.items()
        for entry in entries
        if entry not in listings.get(name, [])
    ]
    if lost:
        print("These released entries have gone or changed:", *lost, sep="\n  ", file=sys.stderr)
        return 1
    if arguments.release:
        for name, entries in listings.items():
            (RELEASED / f"{name}.txt").write_text("".join(f"{entry}\n" for entry in dict.fromkeys(entries)))
    print(f"All {sum(map(len, released.values()))} released entries are still there")
    return 0


if __name__ == "__main__":
    sys.exit(main())
