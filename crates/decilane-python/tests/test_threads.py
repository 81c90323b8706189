"""The GIL, Ctrl-C and forks. Work that would outlast the timeout stands in for a clock."""

import os
import signal
import subprocess
import sys

import pytest

PRELUDE = """
import itertools, os, threading, time, decilane, pyarrow as pa
chunk = pa.array(range(1, 1 << 20)).cast(pa.decimal256(76, 0))
column = pa.chunked_array([chunk] * 400_000)
table = pa.table({"x": column})
endless = pa.RecordBatchReader.from_batches(table.schema, itertools.repeat(pa.record_batch({"x": chunk})))
"""

# A Python thread sends the signal once it sees the work under way, for which the GIL must be free.
INTERRUPTED = """
def interrupt():
    start = time.process_time()
    while time.process_time() < start + 0.5:
        time.sleep(0.01)
    os.kill(os.getpid(), %d)
threading.Thread(target=interrupt).start()
try:
    %s
except KeyboardInterrupt:
    print(os.listdir(), decilane.sum(chunk[:3]))
"""


def run(script, folder):
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, check=False, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "work",
    [
        "decilane.max(column, threads=1)",
        "decilane.max(column, threads=2)",
        "decilane.eval(table, 'sum(divide(1, x, 60))')",
        "decilane.eval(endless, 'sum(x)')",
        "decilane.write(endless, 'out.vortex')",
    ],
)
def test_ctrl_c_stops_long_work_and_leaves_no_file(tmp_path, work):
    assert run(PRELUDE + INTERRUPTED % (signal.SIGINT, work), tmp_path) == "[] 6"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_starts_its_own_threads(tmp_path):
    script = "decilane.max(chunk)\nif os.fork(): os.wait()\nelse: print(decilane.min(chunk) + 5)"
    assert run(PRELUDE + script, tmp_path) == "6"
