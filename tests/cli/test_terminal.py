"""The progress bar and Ctrl-C, on a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest

# Minutes of work on one thread, and well short of the hour at which a grid is refused.
LONG_GRID = "rx=-9:9:20,ry=-9:9:20,rz=-9:9:20,tx=-9:9:15,ty=-9:9:15"
PATIENCE_S = 60  # Only so that a fault fails the test instead of hanging it.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_long_work_shows_a_bar_and_can_be_interrupted(program, brains, number):
    screen, terminal = pty.openpty()
    options = ["--grid", LONG_GRID, "--threads", "1", "--device", "cpu", "-o", "out"]
    process = subprocess.Popen(
        [program, "register", *brains, *options],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    os.close(terminal)
    try:
        shown = b""
        while not re.search(rb"\r\w+ +\[[#.]+\] +\d+ %  \d+ (s|min) left", shown):
            assert select.select([screen], [], [], PATIENCE_S)[0], shown
            shown += os.read(screen, 4096)
        process.send_signal(number)
        assert process.wait(PATIENCE_S) == -number
    finally:
        process.kill()
        os.close(screen)
    assert [name for _, _, names in os.walk(".") for name in names] == []
