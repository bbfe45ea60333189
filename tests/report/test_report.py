import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import escape, unescape

import numpy as np
import pytest
from matplotlib.image import imread
from msgspec import structs

from nanoprop import Model
from nanoprop.model.decoding import Decoding
from nanoprop.model.member import Member
from nanoprop.model.summary import figure
from nanoprop.report.demo_plots import plot_demo
from nanoprop.tables.columns import Schema
from nanoprop.tables.targets import Target
from tests.model import examples

MARKUP = '<img src=x onerror="alert(1)">{{ 7 * 7 }} $\\x$ </title></style>日本' + "W" * 70


def page_of(model, folder, data=None):
    model.report(folder / "report.html", data)
    return (folder / "report.html").read_text(encoding="utf-8")


def headings(page):
    return [unescape(heading) for heading in re.findall("<h2>(.*?)</h2>", page)]


def marked_up_model():
    """A classifier with markup wherever a user's text can land."""
    model = examples.recorded_model("multi-class")
    columns = [
        structs.replace(column, name=column.name + MARKUP, levels=(MARKUP,) * len(column.levels))
        for column in model.schema.columns
    ]
    target = Target((MARKUP,), "classification", tuple(MARKUP + letter for letter in "abc"))
    return replace(model, schema=Schema(tuple(columns)), target=target)


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("binary", ["Confusion matrix", "Calibration"]),
        ("single-target", ["Predicted against actual", "How far to trust a prediction"]),
        ("multi-label", ["Scores", "Confusion matrix: hot", "Calibration: wet"]),
        ("multi-target", ["Scores", "Predicted against actual: height"]),
    ],
)
def test_the_page_has_every_part_and_the_score_beside_guessing(kind, own, tmp_path):
    model = examples.recorded_model(kind)
    page = page_of(model, tmp_path)
    assert set(own) <= set(headings(page))
    assert headings(page)[-6:] == [
        "Which columns matter",
        "One of the nets",
        "Learning curves",
        "What the search tried",
        "The best trials",
        "How each column was read",
    ]
    for scores in model.record.evaluation.scores:
        assert f">{figure(scores.metric, scores.score)}<" in page
        assert f">{figure(scores.metric, scores.baseline)}<" in page
    assert not re.search(r'https?:|<script|(src|href)="[^#]', page)


def test_the_training_table_is_pointed_out(tmp_path):
    model = examples.recorded_model("binary")
    assert "This is the training table" in page_of(model, tmp_path, examples.labelled_table(model))
    page = page_of(model, tmp_path, examples.labelled_table(model, rows=1, seed=5))
    assert "Scored on 1 row of the table given" in page


def test_a_model_with_no_record_shows_what_it_has(tmp_path):
    page = page_of(examples.model("single-target"), tmp_path)
    assert headings(page) == ["One of the nets", "How each column was read"]
    assert "holds no scores" in page


def test_of_many_classes_the_matrix_shows_those_mixed_up(tmp_path):
    encoding = examples.encodings()[0]
    member = Member(encoding, examples.layers((encoding.width, 300), ["softmax"]))
    target = Target(("y",), "classification", tuple(range(300)))
    model, data = (
        Model(examples.SCHEMA, target, [member], Decoding.unchanged(300)),
        examples.table(),
    )
    page = page_of(model, tmp_path, data | {"y": [299, *model.predict(data)[1:]]})
    assert page.count('class="miss"') == 1
    assert "288 more are left out" in page


def test_an_outlier_does_not_squeeze_the_other_rows(tmp_path):
    model = examples.model("single-target")
    data = examples.labelled_table(model)
    data["price"][0] = 1e12
    assert "Not shown: 1 row far beyond the rest" in page_of(model, tmp_path, data)


def test_users_text_is_escaped(tmp_path):
    page = page_of(marked_up_model(), tmp_path)
    assert "<img" not in page
    assert f"<title>Predicting {MARKUP}" in unescape(page)


HARNESS = """<!doctype html>
<script>
function measure(frame) {
  const page = frame.contentDocument, style = element => getComputedStyle(element);
  document.getElementById(frame.style.colorScheme).textContent = JSON.stringify({
    title: page.querySelector("h1").textContent,
    images: page.images.length,
    width: page.documentElement.scrollWidth,
    charts: [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect().width),
    background: style(page.body).backgroundColor,
    chartText: style(page.querySelector("svg text")).fill,
    captionText: style(page.querySelector(".caption")).color,
  });
}
</script>
"""
PHONE = """<pre id="{scheme}"></pre>
<iframe style="color-scheme: {scheme}" width="340" height="9000" onload="measure(this)"
  srcdoc="{page}"></iframe>
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_in_a_browser_on_a_phone_in_light_and_dark(tmp_path):
    page, harness = escape(page_of(marked_up_model(), tmp_path)), tmp_path / "harness.html"
    phones = "".join(PHONE.format(scheme=scheme, page=page) for scheme in ("light", "dark"))
    harness.write_text(HARNESS + phones, encoding="utf-8-sig")
    command = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        harness.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    for scheme in ("light", "dark"):
        found = json.loads(unescape(re.search(f'<pre id="{scheme}">(.*?)</pre>', dom)[1]))
        assert (found["title"], found["images"]) == (f"Predicting {MARKUP}", 0)
        assert found["width"] <= 340
        assert len(found["charts"]) == 4
        assert min(found["charts"]) > 250
        assert (int(re.search(r"\d+", found["background"])[0]) < 128) == (scheme == "dark")
        assert found["chartText"] == found["captionText"]


@pytest.mark.parametrize(
    ("errors", "codes"), [(np.geomspace(1, 1e-4, 500), np.eye(8, 3)), ([0.0], None)]
)
def test_a_demos_plot_is_a_picture(errors, codes, tmp_path):
    plot_demo(tmp_path / "plot.png", errors, codes)
    red, _, blue, _ = imread(tmp_path / "plot.png").T
    coloured = blue - red > 0.2
    assert coloured.any()
    assert (coloured.mean() > 0.02) == (codes is not None)


def test_what_cannot_be_drawn_is_refused(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"\.png"):
        plot_demo(tmp_path / "plot.txt", [1.0])
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        examples.model("binary").report(tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
