"""The entry points of the installed commands: each hands its process over to the real program."""

import os
import signal
import sys
from typing import NoReturn

from ._machine import program_path


def _become(name: str) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program_path(name), [program_path(name), *sys.argv[1:]])


def run_check() -> NoReturn:
    _become("run_check")


def tenon() -> NoReturn:
    _become("tenon")
