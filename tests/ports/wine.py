"""A Wine prefix of the tests' own, with no network, no screen and nothing in the user's home."""

import os
import shutil
import subprocess

from targets import TOOLS, Target

ZLIB = TOOLS.parent / "wine/packages/usr/x86_64-w64-mingw32/lib/zlib1.dll"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, folder):
        self.folder, self.drive = folder, folder / "prefix/drive_c"
        self.system32 = self.drive / "windows/system32"
        self.env = {
            "WINEPREFIX": str(folder / "prefix"),
            "HOME": str(folder),
            "WINEDEBUG": "-all",
            # The first two would offer to download Mono and Gecko.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
            "LC_ALL": "C.UTF-8",
            "DISPLAY": "",
        }

    def tool(self, name, *arguments, check=True):
        """Without pipes, which Wine's services would keep open."""
        none = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        env = {**os.environ, **self.env}
        subprocess.run([TOOLS / name, *arguments], env=env, timeout=300, check=check, **none)

    def stop(self):
        """Ends the processes of this prefix alone."""
        self.tool("wineserver", "--kill", check=False)
        self.tool("wineserver", "--wait")

    def __enter__(self):
        if self.folder.exists():
            self.stop()
            shutil.rmtree(self.folder)
        # Debian's Wine needs this file, and installing the package would have supplied it.
        self.system32.mkdir(parents=True)
        shutil.copy(ZLIB, self.system32)
        self.tool("wineserver", "--persistent=600")
        self.tool("wine", "wineboot", "--init")
        return self

    def __exit__(self, *failure):
        self.stop()
        shutil.rmtree(self.folder)

    def target(self, programs, folder):
        return Target([TOOLS / "wine"], programs, folder, ".exe", dict(self.env))
