"""Copies every library that a wheel needs into it: bundle.py WHEEL FOLDER.

This is `auditwheel repair`, except that the C++ run time is bundled too: conda-forge's libraries
need a newer one than most systems have.
"""

import json
import sys
import tempfile
from pathlib import Path

from auditwheel import policy
from auditwheel.libc import Libc
from auditwheel.main import main as auditwheel
from auditwheel.wheeltools import InWheel
from elftools.elf.elffile import ELFFile

BUNDLED = {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libexpat.so.1"}
BUNDLED_VERSIONS = ("GLIBCXX", "CXXABI", "GCC", "ZLIB")
STB_GLOBAL, STB_GNU_UNIQUE = 1, 10
INFO_OFFSET = 4  # Of st_info in Elf64_Sym.


def repair(wheel: Path, scratch: Path) -> Path:
    # auditwheel has no option for this, so packaging/wheel pins its version.
    policies = json.loads(policy._POLICY_JSON_MAP[Libc.GLIBC].read_text())
    for entry in policies:
        entry["lib_whitelist"] = [name for name in entry["lib_whitelist"] if name not in BUNDLED]
        for versions in entry["symbol_versions"].values():
            for prefix in BUNDLED_VERSIONS:
                versions.pop(prefix, None)
    policy._POLICY_JSON_MAP[Libc.GLIBC] = scratch / "policy.json"
    policy._POLICY_JSON_MAP[Libc.GLIBC].write_text(json.dumps(policies))
    sys.argv = ["auditwheel", "repair", "--wheel-dir", str(scratch), str(wheel)]
    if auditwheel():
        sys.exit(1)
    return next(scratch.glob("*.whl"))


def keep_symbols_apart(library: Path) -> None:
    """The loader merges "unique" symbols across a process. With the system's C++ run time loaded
    by NumPy, that would mix the locale tables of the two."""
    with library.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        start, size = table["sh_offset"], table["sh_size"]
        file.seek(start)
        symbols = bytearray(file.read(size))
        for place in range(INFO_OFFSET, size, table["sh_entsize"]):
            if symbols[place] >> 4 == STB_GNU_UNIQUE:
                symbols[place] = STB_GLOBAL << 4 | symbols[place] & 0xF
        file.seek(start)
        file.write(symbols)


def bundle(wheel: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        repaired = repair(wheel, Path(scratch))
        with InWheel(repaired, folder / repaired.name) as root:
            for library in root.rglob("*.so*"):
                keep_symbols_apart(library)
    return folder / repaired.name


if __name__ == "__main__":
    print(bundle(Path(sys.argv[1]), Path(sys.argv[2]).resolve()))
