"""`make lint` cannot compile what only Windows builds, so clang-tidy reads those files here."""

import json
import subprocess
import sys
from pathlib import Path

from targets import BUILD, ROOT, TOOLS

MINGW = TOOLS.parent / "mingw/packages/usr"


def test_clang_tidy():
    commands = json.loads((BUILD / "windows/compile_commands.json").read_text())
    files = sorted({c["file"] for c in commands if c["file"].endswith("_windows.c")})
    assert files
    options = ["--quiet", f"-p={BUILD}/windows", f"--extra-arg=--sysroot={MINGW}"]
    subprocess.run(
        [Path(sys.executable).parent / "clang-tidy", *options, *files], cwd=ROOT, check=True
    )
