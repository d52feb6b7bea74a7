"""The result tables in the Markdown pages match the committed CSV files."""

import pytest

from scripts import scores
from scripts.result_tables import TABLE_FORMATTERS, format_condition_tables
from scripts.update_results import REGION_PATTERN, list_pages, update_regions


@pytest.mark.parametrize("page", list_pages(), ids=lambda page: page.name)
def test_regions_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert text == update_regions(text), "run `python -m scripts.update_results`"


def test_each_table_has_one_region():
    texts = [page.read_text(encoding="utf-8") for page in list_pages()]
    names = [region["name"] for text in texts for region in REGION_PATTERN.finditer(text)]
    assert sorted(names) == sorted(TABLE_FORMATTERS)


def test_update_regions_replaces_only_stale_content(monkeypatch):
    monkeypatch.setitem(TABLE_FORMATTERS, "toy", lambda: "current")
    template = "before\n<!-- results: toy -->\n\n{}\n\n<!-- end results -->\nafter\n"
    assert update_regions(2 * template.format("stale")) == 2 * template.format("current")


def test_condition_table_with_published_score_and_failed_run(monkeypatch, tmp_path):
    files = {
        "configs/experiments/toy.yaml": "datasets: {cora: {label: Cora}}\npublished: {A: {0.1: 71.25}}",
        "docs/results/toy/results.csv": (
            "dataset,condition,model,status,test/accuracy\n"
            "cora,0.1,A,complete,0.6\ncora,0.1,A,complete,0.8\ncora,0.1,A,failed,\ncora,0.20,B,complete,0.5\n"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.setattr(scores, "ROOT", tmp_path)
    assert format_condition_tables("toy").splitlines() == [
        "Test accuracy on Cora in %, mean ± standard deviation (seeds) [published]:",
        "",
        "| Model | 0.1 | 0.20 |",
        "| --- | --- | --- |",
        "| A | 70.0 ± 14.1 (2) [71.25] |  |",
        "| B |  | 50.0 (1) |",
    ]
