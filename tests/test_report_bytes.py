"""The rendered files are the committed ones, on any processor."""

from itertools import zip_longest

import numpy as np
import pytest
from fake_pictures import PICTURES
from studies import REPOSITORY, contents, copy_study, snakemake

from gemm_ladder.study.report.style import house_style, panels, to_svg


def first_difference(name, rendered, committed):
    lines = zip_longest(*(text.splitlines(True) for text in (rendered, committed)), fillvalue=b"")
    number, (ours, theirs) = next((n, p) for n, p in enumerate(lines, start=1) if p[0] != p[1])
    column = next(n for n, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
    near = slice(max(column - 40, 0), column + 40)  # a line of index.html can hold a whole figure
    return f"{name}, line {number}: rendered {ours[near]}, committed {theirs[near]}"


def test_a_fresh_clone_without_a_gpu_renders_the_committed_report(tmp_path):
    clone = copy_study(tmp_path, "kernels", "results", "docs")
    snakemake(clone, "--config", "gpu=rtx3090", cores=2, draws=PICTURES)
    differences = []
    for folder in ("results", "report"):
        ours, committed = contents(tmp_path / folder), contents(REPOSITORY.root / folder)
        for name in sorted(ours | committed):
            if (pair := (ours.get(name, b""), committed.get(name, b"")))[0] != pair[1]:
                differences.append(first_difference(f"{folder}/{name}", *pair))
    assert not differences, "\n".join(["run: snakemake all compile_all --cores 1", *differences])


@pytest.mark.parametrize("error", [-4e-16, 4e-16])
def test_the_last_bits_of_a_logarithm_do_not_reach_a_figure(monkeypatch, error):
    def draw():
        with house_style():
            figure, (axes,) = panels(["Title"], 4.2)
            axes.scatter([0.003, 7, 450], [0.8, 1.3, 2.9])
            axes.set(xscale="log", yscale="log")
            return to_svg(figure)

    exact, log10 = draw(), np.log10
    monkeypatch.setattr(np, "log10", lambda x: log10(x) * (1 + error * (log10(x) % 1 != 0)))
    assert draw() == exact


def test_a_coordinate_half_way_between_two_last_digits_is_written_one_way():
    def draw(points):
        figure, _ = panels([], 0)
        figure.text(points / figure.get_figwidth() / 72, 0.5, "x")
        return to_svg(figure)

    for tie in (244.3977175, 244.395):
        assert draw(tie - 1e-11) == draw(tie + 1e-11) != draw(tie + 0.02)
