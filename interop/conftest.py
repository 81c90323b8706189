"""Tests of the `decilane` command against other libraries. docs/testing.md says how to run them."""

import os
import subprocess

import pytest


@pytest.fixture
def decilane():
    """Runs the command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        command = [os.environ["DECILANE"], *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run
