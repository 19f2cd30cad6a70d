"""The README's headline table follows the results, and nothing else in the file is touched."""

import pytest
from reports import passages
from rows import RUN, timing
from studies import REPOSITORY, RTX3090, add_kernel, contents, snakemake

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.jobs.readme import headline_table, readme
from gemm_ladder.study.report.contents import END, START
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows


def store(study, gpu, name, **columns):
    row = timing(name, 4096, code_hash=load_kernels(study)[name].code_hash, **columns)
    publish(study.results / gpu, [StagedRows(runs=[RUN], rows=[row])])


def test_the_committed_table_is_current():
    text = (REPOSITORY.root / "README.md").read_text()
    table = text.partition(START)[2].partition(END)[0]
    assert table.strip() == headline_table(REPOSITORY).strip(), "run: snakemake readme"


def test_the_table_follows_the_data_and_the_rest_keeps_its_bytes(study):
    path, before, after = study.root / "README.md", f"\ufeffMine\r\n{START}", f"{END}\r\nend "
    path.write_bytes(f"{before}old{after}".encode())
    add_kernel(study, "low", 1)
    add_kernel(study, "high", 2)
    store(study, "l4", "low", gflops=1000, rel_error=1e-6)
    store(study, "t4", "low", gflops=500, rel_error=2e-6)
    store(study, "l4", "high", gflops=3000)
    store(study, "t4", "high", status="crashed")
    add_kernel(study, "high", 2, extra="#define CHANGED\n")
    readme()
    text = path.read_bytes().decode()
    assert text.startswith(before) and text.endswith(after) and "old" not in text
    assert text.count("\n") == text.count("\r\n")
    assert passages(text, "`high`", "3.00", "0.15", "stale", "results/l4/timings.csv")
    assert "../" not in text


def test_the_table_is_for_the_card_that_the_config_names(study):
    add_kernel(study, "low", 1)
    store(study, "h100", "low")
    store(study, "t4", "low", minute=1)
    assert "results/h100/" in headline_table(study)
    study.config_file.write_text(study.config_file.read_text().replace("card: h100", "card: h10"))
    with pytest.raises(StudyError, match="readme_card"):
        headline_table(study)


def test_a_table_that_cannot_be_read_does_not_improve_the_headline(study):
    (study.root / "README.md").write_text(f"{START}\n{END}\n")
    store(study, "l4", "cublas")
    text = (study.results / "l4/timings.csv").read_text()
    (study.results / "l4/thin_shapes.csv").write_bytes(f"In \xb5s\n{text}".encode("cp1252"))
    with pytest.raises(StudyError, match=r"l4/thin_shapes\.csv is not UTF-8"):
        readme()


@pytest.mark.parametrize("text", [None, "Mine", START, END + START, START + END + START + END])
def test_without_one_pair_of_markers_nothing_is_written(study, text):
    if text is not None:
        (study.root / "README.md").write_text(text)
    before = contents(study.root)
    with pytest.raises(StudyError, match=rf"^.*README\.md.* {START} .*\.$"):
        readme()
    assert contents(study.root) == before


def test_the_target_does_nothing_else_even_with_a_card(study):
    refusal = snakemake(study, "readme", fails=True)
    assert "Error: There is no README.md" in refusal and "Exception" not in refusal
    (study.root / "README.md").write_text(f"{START}\n{END}\n")
    output = snakemake(study, "readme", card=RTX3090)
    assert "to go" not in output  # the line of any job before it
    assert headline_table(study) in (study.root / "README.md").read_text()
