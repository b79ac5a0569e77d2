"""Prints docs/reference.md from the program's own help: reference.py PROGRAM."""

import re
import subprocess
import sys

PREFACE = """\
# Command reference

This is what `--help` prints. To renew it:
`./run exec python tools/reference.py build/bin/ninefold > docs/reference.md`.
"""


def section(program: str, *command: str) -> str:
    done = subprocess.run([program, *command, "--help"], capture_output=True, text=True, check=True)
    return f"\n## {' '.join(['ninefold', *command])}\n\n```text\n{done.stdout}```\n"


def reference(program: str) -> str:
    overview = section(program)
    listing = overview.split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    return PREFACE + overview + "".join(section(program, name) for name in names)


if __name__ == "__main__":
    print(reference(sys.argv[1]), end="")
