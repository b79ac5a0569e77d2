"""Inside a long-running program. What could crash or hang runs in an interpreter of its own."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest

import ninefold as nf

START = """
import os, signal, sys, threading, time
import numpy as np
import ninefold as nf

x, y, z = np.mgrid[-1.2:1.2:24j, -1.2:1.2:28j, -1.2:1.2:20j]
voxels = (x * x + y * y + z * z < 1) * (60 + 25 * np.sin(5 * x + 3 * y * y) + 20 * np.cos(4 * z))
scan = voxels, np.diag([3.75, 3.75, 3.75, 1])
cpu = {"device": "cpu"}
"""


def alone(code, **environment):
    environment["PYTHONPATH"] = str(Path(nf.__file__).parents[1])
    command = [sys.executable, "-c", START + textwrap.dedent(code)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=200
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_files_are_read_and_written_alike_under_decimal_commas(tmp_path):
    Path("charmap").write_text("CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n")
    numbers = 'decimal_point "<U002C>"\nthousands_sep "<U002E>"\ngrouping 3\n'
    Path("source").write_text(f"LC_NUMERIC\n{numbers}END LC_NUMERIC\n")
    subprocess.run(["localedef", "-c", "-i./source", "-f./charmap", "./comma"], capture_output=True)
    alone(
        """
        import ctypes, locale
        # As a C++ host does with std::locale::global, which sets the C locale too.
        os.environ.update(LC_ALL="", LANG="C", LC_NUMERIC="comma")
        cxx, named, old = ctypes.CDLL(nf._core.__file__), ctypes.c_void_p(), ctypes.c_void_p()
        cxx._ZNSt6localeC1EPKc(ctypes.byref(named), b"")
        cxx._ZNSt6locale6globalERKS_(ctypes.byref(old), ctypes.byref(named))
        for name in ("scan.nrrd", "scan.mha", "scan.nii"):
            nf.apply(scan, scan, output=name, **cpu)
            assert np.array_equal(nf.apply(name, name, **cpu).affine, scan[1]), name
        for name in ("t.tfm", "t.h5"):
            nf.Transform(scan[1]).save(name)
            assert np.array_equal(nf.Transform.load(name).lps, scan[1]), name
        assert locale.localeconv()["decimal_point"] == ","
        """,
        LOCPATH=str(tmp_path),
    )


def test_the_interpreter_exits_cleanly_while_daemon_threads_are_in_calls():
    alone("""
        calls = [
            lambda: nf.register(scan, scan, progress=lambda *_: time.sleep(0.001), **cpu),
            lambda: nf.register(scan, scan, threads=1, **cpu),
            lambda: nf.apply(scan, scan, interpolation="sinc", output="out.nrrd", threads=2, **cpu),
        ]
        def serve(call):
            while True:
                call()
        for call in calls:
            threading.Thread(target=serve, args=[call], daemon=True).start()
        class SlowToClose:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        sys.modules["service"] = SlowToClose()
        time.sleep(0.3)
    """)
    assert set(os.listdir()) <= {"out.nrrd"}


def test_a_child_forked_during_other_threads_calls_can_do_its_own():
    alone(
        """
        nf.apply(scan, scan, output="scan.nrrd", **cpu)
        result = nf.register(scan, scan, local=True, **cpu)
        expected, busy, done = result.resampled().array, threading.Event(), threading.Event()
        def compute():
            hold = lambda *_: (busy.set(), done.wait())
            nf.register(scan, scan, local=True, progress=hold, **cpu)
        def read():
            while not done.is_set():
                nf.apply("scan.nrrd", scan, threads=1, **cpu)
        for work in (compute, read):
            threading.Thread(target=work, daemon=True).start()
        busy.wait()
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(30)
                nf.apply("scan.nrrd", scan, **cpu)
                sys.exit(0 if np.array_equal(result.resampled().array, expected) else 1)
            assert os.wait()[1] == 0
        done.set()
        """,
        PYTHONWARNINGS="ignore::DeprecationWarning",
    )


def test_a_child_forked_after_a_call_on_any_device_takes_the_cpu():
    alone(
        """
        nf.register(scan, scan, local=True)
        if os.fork() == 0:
            signal.alarm(30)
            result = nf.register(scan, scan, local=True)
            assert result.to_dict()["device"].startswith("cpu")
            assert np.allclose(result.matrix, np.eye(4), rtol=0, atol=0.05)
            sys.exit()
        assert os.wait()[1] == 0
        """,
        PYTHONWARNINGS="ignore::DeprecationWarning",
    )


SCAN = np.random.default_rng(0).random((30, 31, 32), "f4"), np.eye(4)


@pytest.fixture
def interrupt_after():
    """Raises KeyboardInterrupt after some seconds of the processor's time, or of the clock's."""
    numbers = signal.SIGVTALRM, signal.SIGALRM
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    yield signal.setitimer
    for number, timer, handler in zip(numbers, (signal.ITIMER_VIRTUAL, signal.ITIMER_REAL), before):
        signal.setitimer(timer, 0)
        signal.signal(number, handler)


def test_ctrl_c_stops_the_resampling_of_one_large_volume(interrupt_after):
    interrupt_after(signal.ITIMER_VIRTUAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        nf.apply(SCAN, SCAN, voxel_size=0.1, interpolation="cubic", output="out.nii", device="cpu")
    assert os.listdir() == []


def test_ctrl_c_stops_a_call_that_waits_for_its_turn(interrupt_after):
    busy, done = threading.Event(), threading.Event()
    # On the CPU, which serves one call at a time.
    options = {"local": True, "device": "cpu", "progress": lambda *_: (busy.set(), done.wait(60))}
    other = threading.Thread(target=nf.register, args=(SCAN, SCAN), kwargs=options)
    other.start()
    busy.wait()
    interrupt_after(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        nf.apply(SCAN, SCAN, output="out.nii", device="cpu")
    done.set()
    other.join()
    assert os.listdir() == []


def test_a_callback_that_uses_its_own_device_gets_an_error():
    with pytest.raises(nf.InputError, match="progress callback"):
        nf.register(SCAN, SCAN, local=True, progress=lambda *_: nf.apply(SCAN, SCAN))


def test_one_thread_starts_no_workers():
    alone("""
        large = np.kron(voxels, np.ones((4, 4, 4))).astype("i2"), np.eye(4)
        before = len(os.listdir("/proc/self/task"))
        result = nf.register(large, large, grid={"tx": (0, 0, 1)}, refine=False, threads=1, **cpu)
        result.resampled(), result._repr_png_()
        assert len(os.listdir("/proc/self/task")) == before
    """)
