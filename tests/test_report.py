import csv
import re

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import QUICK
from tests.test_forecast import forecast_study
from uplift_assets.report.figures import CHARTS
from uplift_assets.report.page import report_html
from uplift_assets.report.sketch import ras_svg
from uplift_assets.results.words import digits, percent, with_interval
from uplift_assets.simulate import simulate_forecasts, simulate_trial

HOSTILE = ["<img src=x onerror=1>", "=1+1", "a'b\"c", "../x", "</script><b>|*x*"]


@pytest.fixture(scope="module")
def result():
    trial = simulate_trial(12_000, arms=3, days=7)
    rows = trial.rows.assign(city=np.where(trial.rows["client_id"] % 2, "north", "south"))
    return ua.evaluate(
        trial.study(data={"segments": ["city"]}, decision={"budgets": [1], "value": 0.9}, estimate=QUICK), rows
    )


@pytest.fixture(scope="module")
def hostile():
    """Every model, treated arm, segment and client, and the study itself, has a name that could be taken for code."""
    trial = simulate_trial(6000, clients=5, arms=6, models=dict.fromkeys(HOSTILE, 0.5))
    arms = dict(zip(trial.rates, ["0%", *HOSTILE], strict=True))
    rows = trial.rows.rename(columns={f"{m}_{old}": f"{m}_{new}" for m in HOSTILE for old, new in arms.items()})
    rows = rows.assign(discount=rows["discount"].map(arms), client_id=np.array(HOSTILE)[rows["client_id"]])
    rows[HOSTILE[1]] = np.array(HOSTILE)[rows["order_id"] % 5]
    study = trial.study(
        data={"segments": [HOSTILE[1]]}, cost={"rates": None, "per": None}, estimate=QUICK | {"curves": ["ras", "qini"]}
    )
    study["cost"] = {"rates": dict(zip(HOSTILE, range(1, 6), strict=True))}
    return ua.evaluate(study | {"name": HOSTILE[0]}, rows)


def show(page, result, folder):
    result.write(folder)
    page.goto((folder / "report.html").as_uri())
    assert page.locator(".plot .main-svg").count() >= page.locator("figure").count() > 2


def test_the_uplift_report_draws_every_figure_and_its_controls_work(page, result, tmp_path):
    show(page, result, tmp_path)
    assert result.verdicts["reason"][0] in page.locator(".notice").inner_text()
    assert {figure.get_attribute("id") for figure in page.locator("figure").all()} == set(CHARTS)
    for select in page.locator("select").all():
        plot = select.locator("xpath=ancestor::figure").locator(".plot")
        before = plot.evaluate("plot => JSON.stringify(plot.data)")
        select.select_option(index=1)
        assert plot.evaluate("plot => JSON.stringify(plot.data)") != before
    assert "extra orders per unit spent" in page.locator("#ras").text_content()
    assert page.problems == []


def test_the_forecast_report(page, tmp_path):
    study = forecast_study({"date": "day"})
    study["models"]["mean"] = {"prediction": "mean"}
    show(page, ua.evaluate(study, simulate_forecasts().eval("mean = (old + new) / 2")), tmp_path)
    assert "week" in page.locator("#intervals").text_content()
    page.select_option("#concentration select", "mean")
    assert page.locator("#concentration .key").text_content() == "mean"
    assert page.problems == []


def test_names_stay_text_in_the_page_and_the_figures(page, hostile, tmp_path):
    show(page, hostile, tmp_path)
    assert page.locator(".scope").inner_text().startswith(HOSTILE[0]) and page.title().startswith(HOSTILE[0])
    assert page.locator("#ras .key span").all_text_contents()[:5] == HOSTILE
    assert set(page.locator("#arm_mix .key span").all_text_contents()) == {"0%", *HOSTILE}
    assert "=1+1=<imgsrc=xonerror=1>" in page.locator("#segments").text_content().replace(" ", "")
    for name in HOSTILE:
        page.select_option("#qini select", name)
    assert (page.locator("img").count(), page.locator("table b").count(), page.problems) == (0, 0, [])


def test_names_stay_text_in_markdown_notebooks_pictures_and_spreadsheets(hostile, tmp_path):
    for markup in (hostile.to_markdown(), hostile._repr_html_(), ras_svg(hostile)):
        assert "<img" not in markup and "<b>" not in markup and "&lt;img" in markup
    assert "\\|\\*x\\*" in hostile.to_markdown()
    hostile.write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    for path in (tmp_path / "out").glob("*.csv"):
        cells = {cell for line in csv.reader(path.open(encoding="utf-8-sig")) for cell in line}
        assert not any(re.match(r"[=@+]|-\D", cell) and cell != "-inf" for cell in cells), path
    assert set(pd.read_csv(tmp_path / "out/verdicts.csv")["model"]) == {*HOSTILE, "'=1+1"} - {"=1+1"}


def test_plot_gives_the_tables_numbers_in_the_same_colours(result):
    figures = {name: result.plot(name) for name in CHARTS}
    line = next(trace for trace in result.plot("ras", outcome="orders").data if trace.name == "challenger")
    points = result.curves.query(
        "segment == 'all' and model == 'challenger' and curve == 'gain_by_budget' and outcome == 'orders'"
    )
    assert list(line.y) == points["y"].tolist()
    traces = [trace for figure in figures.values() for trace in figure.data if trace.name == "challenger"]
    assert len({trace.marker.color or trace.line.color for trace in traces}) == 1 < len(traces)
    for call in (lambda: result.plot("quini"), lambda: result.plot("qini", arm="15%")):
        with pytest.raises(ua.InputError, match="Did you mean"):
            call()


def test_text_markdown_and_notebook_show_the_same_numbers(result):
    shown = with_interval(*result.verdicts.loc[1, ["estimate", "low", "high"]], signed=True)
    for text in (str(result), result.to_markdown(), re.sub("</?(small|span)>", "", result._repr_html_())):
        assert shown.replace("−", "-") in text.replace("−", "-")
    assert str(result).encode("cp1252")  # as Windows would, into a pipe


def test_digits():
    assert with_interval(-1.55, -2.62376, 0.98) == "−1.55 (−2.62 to 0.98)"
    assert with_interval(1234567.8, 1230000.1, 1240000.9) == "1,234,568 (1,230,000 to 1,240,001)"
    assert [digits(value) for value in (0.0123456, 3e-12, 0.0, np.nan)] == ["0.0123", "3.00e−12", "0", "–"]
    assert [percent(share) for share in (0.035, 0.99999, 1.16)] == ["3.5%", "99.99%", "116%"]


def test_a_report_of_many_arms_models_and_cuts_stays_under_eight_megabytes():
    trial = simulate_trial(2000, arms=20, models={f"m{n}": 1 for n in range(5)})
    result = ua.evaluate(trial.study(estimate={"replicates": 20, "cuts": 300}, data={"client": None}), trial.rows[:900])
    assert len(report_html(result).encode()) < 8e6
