"""Lints, or formats, the given files and folders; with none given, the whole repository."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
C_SUFFIXES = {".c", ".h", ".cu", ".cuh", ".cpp", ".hpp"}
PYTHON_SUFFIXES = {".py", ".pyi"}


def list_sources(paths: Sequence[Path]) -> list[Path]:
    """Returns the source files under the paths, relative to the root."""
    if not paths:
        paths = [p for p in ROOT.iterdir() if not p.name.startswith((".", "build", "dist"))]
    files = [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])]
    sources = (file for file in files if file.suffix in C_SUFFIXES | PYTHON_SUFFIXES)
    return sorted(file.resolve().relative_to(ROOT) for file in sources)


def run_tool(tool: str, options: Sequence[str], files: Sequence[Path]) -> bool:
    """Runs a tool of this environment on the files, and shows its output if it fails."""
    if not files:
        return True
    command = [str(TOOLS / tool), *options, *map(str, files)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"{tool} failed:\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def write_compile_commands(build: Path) -> set[Path]:
    """Writes build/lint with one command for each C file, and returns those files."""
    entries = json.loads((build / "compile_commands.json").read_text())
    # The rig compiles one C++ file around each library's device code, so all of its commands count.
    unique = {
        (Path(entry["file"]).resolve(), entry["file"].endswith(".cpp") and entry["command"]): entry
        for entry in entries
    }
    (build / "lint").mkdir(exist_ok=True)
    (build / "lint" / "compile_commands.json").write_text(json.dumps(list(unique.values())))
    return {file for file, _ in unique}


def copy_openmp_header(folder: Path) -> None:
    """Takes omp.h, which clang-tidy's wheel lacks, from the C compiler."""
    command = [os.environ.get("CC", "cc"), "-print-file-name=include/omp.h"]
    shutil.copy(subprocess.check_output(command, text=True).strip(), folder)


def run_clang_tidy(files: Sequence[Path], build: Path) -> bool:
    """Checks the files that this build compiles, and through them their headers."""
    units = [file for file in files if file.suffix in {".c", ".cpp"}]
    if not units:
        return True
    compiled = write_compile_commands(build)
    for file in units:
        if ROOT / file not in compiled:
            print(f"clang-tidy: {file} is not part of this build")
    units = [file for file in units if ROOT / file in compiled]
    copy_openmp_header(build / "lint")
    options = ["--quiet", f"-p={build}/lint", f"--extra-arg=-idirafter{build}/lint"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda file: run_tool("clang-tidy", options, [file]), units)))


def lint(c_files: Sequence[Path], python_files: Sequence[Path], build: Path) -> bool:
    typed_files = [file for file in python_files if file.parts[0] != "tests"]
    results = [
        run_tool("clang-format", ["--dry-run", "--Werror"], c_files),
        run_tool("ruff", ["format", "--check"], python_files),
        run_tool("ruff", ["check"], python_files),
        run_tool("mypy", [], typed_files),
        run_clang_tidy(c_files, build),
    ]
    return all(results)


def reformat(c_files: Sequence[Path], python_files: Sequence[Path]) -> bool:
    results = [
        run_tool("clang-format", ["-i"], c_files),
        run_tool("ruff", ["check", "--select", "I", "--fix"], python_files),
        run_tool("ruff", ["format"], python_files),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--format", action="store_true", help="rewrite the files; check nothing")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a configured build")
    arguments = parser.parse_args()

    files = list_sources(arguments.paths)
    c_files = [file for file in files if file.suffix in C_SUFFIXES]
    python_files = [file for file in files if file.suffix in PYTHON_SUFFIXES]
    if arguments.format:
        return 0 if reformat(c_files, python_files) else 1
    passed = lint(c_files, python_files, arguments.build.resolve())
    print(f"lint: {len(files)} files, {'passed' if passed else 'FAILED'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
