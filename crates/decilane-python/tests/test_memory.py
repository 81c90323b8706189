"""The process around the package: its threads, its memory and its floating-point mode."""

import platform
import sys

import decilane
import pyarrow as pa
import pytest
from dask.sizeof import sizeof
from test_threads import run

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and sets limits")

USAGE = """
def megabytes(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) // 1024
"""


def test_the_first_import_may_be_on_a_thread_that_ends(tmp_path):
    script = """
import threading, pyarrow as pa
def work():
    import decilane
    print(decilane.sum(decilane.add(pa.array(range(100_000)), 1)))
for _ in range(4):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
work()
"""
    assert run(script, tmp_path).split() == ["5000050000"] * 5


@linux
def test_groups_beyond_the_memory_raise_and_the_package_works_on(tmp_path):
    script = """
import itertools, resource, decilane, numpy, pyarrow as pa
keys = (pa.record_batch({"k": numpy.arange(start, start + 65536) * 1000}) for start in itertools.count(0, 65536))
endless = pa.RecordBatchReader.from_batches(pa.schema({"k": pa.int64()}), keys)
decilane.eval(pa.table({"k": [1]}), "k", threads=2)
resource.setrlimit(resource.RLIMIT_AS, [(megabytes("VmSize") + 300) << 20] * 2)
try:
    decilane.eval(endless, "sum(k)", group_by="k", threads=2)
except MemoryError as error:
    print(isinstance(error, decilane.Error), decilane.sum(pa.array([1, 2])))
"""
    assert run(USAGE + script, tmp_path) == "True 3"


@linux
@pytest.mark.parametrize("threads", [1, 2])
def test_a_freed_result_goes_back_to_the_system(tmp_path, threads):
    script = f"""
import time, decilane, pyarrow as pa
column = pa.chunked_array([pa.array(range(1 << 20))] * 24)
before = megabytes("VmRSS")
result = pa.chunked_array(decilane.add(column, 1, threads={threads}))
print(megabytes("VmRSS") - before > 350)
del result
while megabytes("VmRSS") - before > 60:
    time.sleep(0.1)
"""
    assert run(USAGE + script, tmp_path) == "True"


def test_dask_sees_the_size_of_the_values():
    table = decilane.eval(pa.table({"x": range(200_000), "y": range(200_000)}), "*")
    assert 3_200_000 <= sizeof(table) < 3_300_000
    assert 1_600_000 <= sizeof(table["x"]) < 1_700_000


@linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="has the number of that processor's mode")
def test_threads_that_start_under_another_rounding_mode_are_right(tmp_path):
    script = """
import ctypes, decimal, decilane, pyarrow as pa
column = pa.array([decimal.Decimal("1.75")] * 200_000)
for mode in [0x400, 0]:
    ctypes.CDLL("libm.so.6").fesetround(mode)
    print(decilane.sum(decilane.round(column, 0, threads=2)))
"""
    assert run(script, tmp_path).split() == ["400000"] * 2
