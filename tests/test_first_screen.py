"""What a report says first, and that its charts and its slider are its tables."""

import re

import numpy as np
import pandas as pd
import pytest

import uplift_assets as ua
from tests.helpers import QUICK, one_arm_rows, one_arm_study, row
from tests.reports import LONG, result_of
from tests.test_forecast import forecast_study
from uplift_assets.report.page import report_html
from uplift_assets.results.words import digits


def first_screen(result):
    return " ".join(" ".join(str(result).split("\n\n")[:2]).split())


def show(page, result, folder):
    result.write(folder)
    page.goto((folder / "report.html").as_uri())


@pytest.mark.parametrize(
    ("name", "headline"),
    [
        ("discounts", "Ship challenger"),
        ("undecided", r"Wait about \d+ more days"),
        ("twelve_arms", "Keep champion"),
        ("long_names", "Do not go on as now"),
        ("withheld", "Mend the data first"),
        ("no_model", "'20%' gains most, but may not pay"),
        ("forecasts", "Ship mean"),  # of two that beat the baseline, the one with less error
    ],
)
def test_every_view_leads_with_the_action(name, headline):
    result = result_of(name)
    for text in (str(result), result.to_markdown(), re.sub("<.*?>", "", result._repr_html_()).replace("&#39;", "'")):
        assert re.match(rf"[\s#]*{headline}\n", text)


def test_the_first_screen_has_money_per_cent_sureness_guardrails_and_data(page, tmp_path):
    result = result_of("discounts")
    show(page, result, tmp_path)
    said, gain, control = (
        page.locator("#answer").inner_text(),
        result.score("challenger"),
        result.score(metric="control_mean"),
    )
    assert page.locator("#answer").bounding_box()["height"] < 700 and page.title() == "Ship challenger"
    assert f"+{round(gain, 2) * 1e6:,.0f} gmv" in said and f"{gain / control:.0%} more gmv, worth" in said
    assert all(words in said for words in ("5% of all gmv", "A unit is one order", "Sure enough", "Safe:", "Sound"))
    assert not re.search("interval|significan|RAS|bootstrap|per unit", said)


def test_the_days_to_wait_are_the_rows_at_this_trials_pace():
    verdict = result_of("undecided").verdicts.iloc[0]
    assert verdict["days_needed"] == np.ceil(6 * (verdict["data_needed"] - 1))


def drawn_at(figure, name, x):
    (trace,) = (each for each in figure.data if each.name == name)
    return [np.interp(x, trace.x, each) for each in (trace.y, *np.transpose(trace.customdata))]


@pytest.mark.parametrize("name", ["discounts", "orders_against_a_rule"])
def test_every_chart_equals_the_tables_at_each_limit(name):
    result = result_of(name)
    study, ends = result.study, ["estimate", "low", "high"]
    for axis, at in study.spending_limits:
        against, where = "cost" if axis == "budget" else "subsidy rate", {"axis": axis, "at": at}
        charts = [
            (result.plot("ras", outcome=outcome, against=against, show=show), show.lower(), outcome)
            for outcome in study.data.outcomes
            for show in ("gain", "ROI")
        ]
        charts += [(result.plot("net_gain"), "net_gain", "gmv")] if axis == "budget" and study.decision.value else []
        for model in [*study.models, "flat", "best_mix"]:
            for figure, metric, outcome in charts:
                expected = row(result.metrics, model=model, metric=metric, outcome=outcome, **where)[ends].tolist()
                assert drawn_at(figure, model, at) == pytest.approx(expected), (model, metric, outcome, at)
        for model in study.challengers if axis == "budget" else []:
            expected = result.score(model, budget=at, against=study.baseline)
            assert drawn_at(result.plot("difference"), model, at)[0] == pytest.approx(expected)
            for trace in result.plot("arm_mix", model=model).data:
                expected = result.score(model, "policy_share", budget=at, arm=trace.name)
                assert np.interp(at, trace.x, trace.y) == pytest.approx(expected, abs=1e-9)


def test_the_best_budget_and_the_verdicts_interval_are_drawn_as_in_the_tables():
    result = result_of("discounts")
    best = next(trace for trace in result.plot("net_gain").data if trace.name == "challenger at its best budget")
    assert best.y[0] == result.score("challenger", budget="best")
    intervals = result.plot("intervals")
    assert intervals.layout.yaxis.ticktext[:2] == ("the verdict", "plain 95%, by<br>client")
    assert intervals.data[0].customdata[0].tolist() == result.verdicts.loc[0, ["low", "high"]].tolist()


def test_the_page_draws_those_numbers_and_its_slider_reaches_each_limit(page, tmp_path):
    result = result_of("orders_against_a_rule")
    show(page, result, tmp_path)
    x, y = page.evaluate(
        "() => ['x', 'y'].map(k => [...ras.querySelector('.plot')._fullData.find(t => t.name == 'new')[k]])"
    )
    gain, cells = result.score("new"), page.locator("#slider tr", has_text="new").locator("td")
    assert np.interp(0.03, x, y) == pytest.approx(gain, rel=1e-5)
    assert page.locator("#slider output").inner_text() == "subsidy rate 3%"
    at_the_limit = "{} ({} to {})".format(*(digits(20_000 * each) for each in (gain, gain.low, gain.high)))
    assert " ".join(cells.nth(2).inner_text().split()) == at_the_limit
    page.locator("#slider input").press("Home")
    assert " ".join(cells.nth(2).inner_text().split()) != at_the_limit
    page.locator("#slider input").fill(page.locator("#slider input").get_attribute("value"))
    assert " ".join(cells.nth(2).inner_text().split()) == at_the_limit and page.problems == []


def test_hovering_shows_the_interval(page, tmp_path):
    show(page, result := result_of("discounts"), tmp_path)
    page.locator("#ras .plot .point").first.hover(force=True)
    effect = result.score(metric="ate", arm="10%")
    shown = re.search(r"(\d\.\d+) \((\S+) to (\S+)\)", page.locator("#ras .hovertext .nums").text_content())
    assert list(map(float, shown.groups())) == pytest.approx([effect, effect.low, effect.high], abs=1e-3)


def test_after_back_the_controls_and_the_charts_agree(page, tmp_path):
    show(page, result_of("discounts"), tmp_path)
    page.select_option("#ras select[name=outcome]", "orders")
    page.locator("#slider input").press("End")
    page.goto((tmp_path / "result.json").as_uri())
    page.go_back()
    assert f"extra {page.input_value('#ras select[name=outcome]')} per unit" in page.locator("#ras").text_content()
    label = page.evaluate("() => slider.labels[document.querySelector('#slider input').value]")
    assert page.locator("#slider output").inner_text() == label


def test_arms_of_equal_cost_each_have_a_point_and_roi_has_flats_line():
    rows = one_arm_rows().assign(arm=lambda rows: rows["arm"].mask((rows["arm"] == "on") & (rows["id"] % 2), "also"))
    result = ua.evaluate(one_arm_study(model={"uplift": {"y": "t_{arm}"}}), rows.eval("t_on = tau\nt_also = -tau"))
    for show in ("gain", "ROI"):
        traces = {trace.name: trace for trace in result.plot("ras", show=show).data}
        assert traces["also"].y[0] == pytest.approx(result.score(metric="ate", arm="also")) and "on" in traces
        assert np.isfinite(traces["flat"].y).sum() > 30 and "customdata[1]" in traces["m"].hovertemplate


def test_a_withheld_trial_claims_nothing():
    result = result_of("withheld")
    page = report_html(result).partition('<script id="figures"')[0].partition("<main>")[2]
    assert re.findall("<h2>(.*)</h2>", page) == ["Can the data be trusted?"]
    assert not re.search(r"\b(wins|beats|gains|RAS)\b", page + str(result))


def test_a_gain_that_may_be_under_the_least_asked_for_is_still_called_one():
    found = ua.evaluate(one_arm_study(estimate=QUICK), one_arm_rows()).verdicts.iloc[0]
    result = ua.evaluate(one_arm_study(estimate=QUICK, decision={"min_gain": found["estimate"]}), one_arm_rows())
    assert "It is better, but perhaps not by" in first_screen(result) and "cannot yet tell" not in str(result)


def test_a_forecast_gain_that_rests_on_a_few_clients_or_that_rmse_contradicts_says_so():
    random, client = np.random.default_rng(0), np.arange(6000) % 600
    old, noise = 1 + 0.01 * random.random(6000), 0.01 * random.standard_normal(6000)
    rows = pd.DataFrame({"client": client, "volume": 0.0, "old": old, "new": np.where(client < 8, 0, old + noise)})
    result = ua.evaluate(forecast_study(), rows)
    assert "It rests on a few clients: 5 of the 600 clients make 6" in first_screen(result)
    assert re.search(r"top 5.*top 10", report_html(result), re.DOTALL)
    spiky = ua.evaluate(forecast_study(), rows.assign(new=np.where(np.arange(6000) % 7, 0.2, 4)))
    assert "Ship new" in first_screen(
        spiky
    ) and "on RMSE, which counts large misses for more, it is behind." in first_screen(spiky)


def test_long_names_are_told_apart():
    labels = [text.replace("<br>", "") for text in result_of("long_names").plot("segments").layout.yaxis.ticktext]
    assert labels == ["all", f"channel={LONG}north", f"channel={LONG}south"]
