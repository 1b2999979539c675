"""Runs the Python examples of the README and the docs.

A page's `python` blocks run in order as one program. A `text` block right after one is what that
must print. The models of benchmarks/models are at hand by name, such as "minilm.onnx".
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.models import WRITERS, model_path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]
SEPARATOR = "\f"


def run_examples(text, folder):
    examples = EXAMPLE.findall(text)
    assert len(examples) == text.count("```python")
    program = f"print({SEPARATOR!r}, end='')\n".join(code for code, _ in examples)
    for name in WRITERS:
        if f'"{name}.onnx"' in program:
            (folder / f"{name}.onnx").symlink_to(model_path(name))
    (folder / "examples.py").write_text(program)
    printed = subprocess.check_output([sys.executable, "examples.py"], cwd=folder, text=True)
    for (code, expected), actual in zip(examples, printed.split(SEPARATOR), strict=True):
        assert not expected or actual == expected, code


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_says(page, tmp_path):
    run_examples(page.read_text(), tmp_path)


def test_a_wrong_example_is_noticed(tmp_path):
    with pytest.raises(AssertionError):
        run_examples("```python\nprint(1 + 1)\n```\n\n```text\n3\n```\n", tmp_path)
    with pytest.raises(subprocess.CalledProcessError):
        run_examples("```python\nimport tenon.absent\n```\n", tmp_path)
