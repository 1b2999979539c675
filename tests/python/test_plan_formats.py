"""Names from a model stay text in every form of the plan."""

import html
import json
import re
from html.parser import HTMLParser

import pytest

import tenon
from tenon import ops

NAMES = ['</script><b>"', "back\\slash\\N &amp; 'é'", "]; evil -> {x}"]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture
def plan_for(monkeypatch):
    monkeypatch.setenv("TENON_CPU_DEVICES", "2")

    def plan(name, form):
        with tenon.device("/cpu:1"):
            first = ops.tanh(tenon.input(name, "float32", [2]), name=name)
        with pytest.warns(tenon.TenonWarning):
            return tenon.compile({name: -first}, device="/cpu:7").plan(form)

    return plan


@pytest.mark.parametrize("name", NAMES)
def test_json_and_the_table(plan_for, name):
    plan = json.loads(plan_for(name, "json"))
    assert plan["nodes"][0]["name"] == plan["copies"][0]["value"] == name
    assert plan["nodes"][1]["requested"] == "/cpu:7"
    assert "TENON_CPU_DEVICES" in plan["nodes"][1]["reason"]
    assert plan_for(name, "text").splitlines()[1].startswith(name + " ")


@pytest.mark.parametrize("name", NAMES)
def test_html_has_the_same_elements_whatever_the_name(plan_for, name):
    page = Page(plan_for(name, "html"))
    assert page.tags == Page(plan_for("plain", "html")).tags
    assert name in page.texts
    assert any("TENON_CPU_DEVICES" in text for text in page.texts)
    assert not any(tag in ("script", "link") or "src" in names for tag, names in page.tags)


@pytest.mark.parametrize("name", NAMES)
def test_dot_has_the_same_statements_whatever_the_name(plan_for, name):
    quoted = re.compile(r'"((?:[^"\\]|\\.)*)"')
    dot = plan_for(name, "dot")
    assert quoted.sub("", dot) == quoted.sub("", plan_for("plain", "dot"))
    labels = [
        html.unescape(re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], label))
        for label in quoted.findall(dot)
    ]
    assert any(label.startswith(name + "\ntanh") for label in labels)


def test_control_characters_never_reach_a_terminal(plan_for):
    assert "\x1b" not in plan_for("a\x1b[2Jb", "text")
