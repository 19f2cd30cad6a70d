"""Which folder counts as the study, and what it takes from the package."""

import os
import shutil

import pytest
from studies import REPOSITORY, add_kernel

from gemm_ladder import load_results
from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import STUDY_VARIABLE, Study


@pytest.fixture
def above(tmp_path, monkeypatch):
    """A study with no results, two folders above the working directory."""
    study = Study(tmp_path / "study")
    for folder in (study.kernels, study.cards, study.results, study.root / "project/source"):
        folder.mkdir(parents=True)
    (study.root / "Snakefile").touch()
    shutil.copy(REPOSITORY.config_file, study.config_file)
    monkeypatch.chdir(study.root / "project/source")
    return study


def test_the_study_above_is_found_also_where_it_is_the_git_root(above):
    (above.root / ".git").mkdir()
    assert load_results().empty


@pytest.mark.parametrize("name", ["Snakefile", "config/config.yaml"])
def test_a_folder_with_only_kernels_and_cards_is_no_study(above, name):
    (above.root / name).unlink()
    assert not load_results().empty


def test_the_search_stops_at_a_git_root(above):
    (above.root / "project/.git").write_text("gitdir: elsewhere\n")
    assert not load_results().empty


def test_another_users_study_counts_only_when_it_is_named(above, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: above.root.stat().st_uid + 1)
    assert not load_results().empty
    monkeypatch.setenv(STUDY_VARIABLE, str(above.root))
    assert load_results().empty


def test_a_named_study_that_is_none_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv(STUDY_VARIABLE, str(tmp_path))
    with pytest.raises(ValueError, match=STUDY_VARIABLE):
        load_results()


def test_kernels_headers_and_cards_come_from_the_study_and_then_from_the_package(above):
    add_kernel(above, "mine")
    add_kernel(above, "naive", extra="constexpr int edited = 1;\n")
    card = (REPOSITORY.cards / "t4.yaml").read_text().replace("title: ", "title: My ", 1)
    (above.cards / "t4.yaml").write_text(card)
    kernels, ours = load_kernels(above), load_kernels(REPOSITORY)
    assert kernels.keys() == {"mine", *ours}
    assert [name for name in ours if kernels[name].code_hash != ours[name].code_hash] == ["naive"]
    assert kernels["mine"].sources["gemm.cuh"] == ours["naive"].sources["gemm.cuh"]
    cards = load_datasheets(above)
    assert cards.keys() == load_datasheets(REPOSITORY).keys()
    assert cards["t4"].title.startswith("My ")
