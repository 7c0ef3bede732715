"""The docs' snippets run, their links lead somewhere, and the references leave nothing out."""

import re
import shutil
import tomllib

import pytest

import uplift_assets as ua
from tests.helpers import ROOT
from uplift_assets.pipeline.demo import write_demo
from uplift_assets.results.tables import SCHEMAS
from uplift_assets.simulate import simulate_trial
from uplift_assets.study import models, sections

PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
STORIES = ("tutorial", "training")  # whose snippets follow on from each other
SNIPPETS = [
    pytest.param(language, code, id=f"{path.stem}-{language}")
    for path, text in PAGES.items()
    if path.stem not in STORIES
    for language, code in re.findall(r"```(python|toml)\n(.*?)```", text, re.DOTALL)
]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's files, with one stored verdict in place of a whole backfill."""
    folder = write_demo(tmp_path_factory.mktemp("docs") / "demo").parent
    (stored := folder / "results/ride_discounts/last_28d/verdicts").mkdir(parents=True)
    ua.evaluate(folder / "study.toml", end="2026-12-01").verdicts.to_parquet(stored / "2026-12-01.parquet")
    return folder


@pytest.mark.parametrize(("language", "code"), SNIPPETS)
def test_snippet(language, code, demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo, "demo")
    if code.startswith("[events]"):
        assert sections.Events(**tomllib.loads(code)["events"]).outcomes == ["gmv", "orders"]
        return
    if code.startswith("[guardrails]"):
        assert [sections.Guardrail(**each).max for each in tomllib.loads(code)["guardrails"].values()] == [None, 0.001]
        return
    if language == "toml":
        assert ua.evaluate(tomllib.loads(code) | {"folder": "demo"}).rows == (55_000 if "since" in code else 70_000)
        return
    rows = simulate_trial(40_000, arms=3, models={"old": 1.6, "new": 0.4}, responsiveness=2.5).rows.assign(
        client_id=range(40_000)
    )
    orders = rows.query("gmv > 0")[["client_id", "gmv"]].rename(columns={"gmv": "amount"})
    exec(code, {"assigned": rows.drop(columns=["gmv", "orders"]), "orders": orders})
    printed = capsys.readouterr().out
    assert all(promised in printed for promised in re.findall(r"# ([A-Z].*?):? …", code))
    if "events=orders" in code:
        quoted = " ".join(re.findall(r"^> (.*)", PAGES[ROOT / "README.md"], re.MULTILINE))
        assert printed.strip() == quoted


@pytest.mark.parametrize("name", STORIES)
def test_a_page_that_is_followed_from_top_to_bottom_prints_what_it_shows(name, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if name == "tutorial":
        shutil.copy(request.getfixturevalue("real") / "hillstrom/original.csv", "hillstrom.csv")
    steps = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text := PAGES[ROOT / f"docs/{name}.md"], re.DOTALL)
    assert len(steps) == text.count("```python")
    variables = {}
    for code, shown in steps:
        exec(code, variables)
        assert capsys.readouterr().out.split() == shown.split()


def test_links():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            linked = (path.parent / target).resolve() if target else path
            assert linked.exists(), (path, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], (
                    path,
                    anchor,
                )


def test_every_setting_and_column_is_documented():
    kinds = [
        kind
        for kind in (vars(sections) | vars(models)).values()
        if isinstance(kind, type) and issubclass(kind, sections.Section)
    ]
    names = {name for kind in kinds for name in kind.model_fields} | {c for s in SCHEMAS.values() for c in s.columns}
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", "\n".join(PAGES.values())))))
    assert names - mentioned == set()
