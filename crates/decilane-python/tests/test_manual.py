import doctest
import re
import subprocess
import sys
from pathlib import Path

import decilane
import decilane.polars
import pytest

MANUAL = "".join((Path(__file__).parents[3] / page).read_text() for page in ["README.md", "docs/python.md"])
EXAMPLES = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.parametrize("index", range(MANUAL.count("```python")))
def test_examples_print_what_the_manual_says(tmp_path, index):
    code, output = EXAMPLES[index]
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (output, "")


def test_every_public_name_has_a_docstring_and_its_example_runs():
    assert [name for name in decilane.__all__ if not getattr(decilane, name).__doc__] == []
    assert doctest.testmod(decilane) == (0, 4)
    assert doctest.testmod(decilane._sql) == doctest.testmod(decilane._tables) == (0, 3)
    assert doctest.testmod(decilane.polars) == (0, 4)
