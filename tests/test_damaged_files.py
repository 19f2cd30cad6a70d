"""Config and results that were mistyped or half merged are named as such."""

import pytest
from rows import RUN, timing

from gemm_ladder import load_results
from gemm_ladder.core.describe.documents import read_yaml
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

NEVER = {"measure": "never"}
DOUBLING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "text",
    [
        f"{DOUBLING}sizes: *a40",
        "sizes: &self [1, *self]",
        f"a: &a {'x' * 10_000}\nsizes: [{'*a, ' * 1000}]",
        f"sizes: {'[' * 900}{']' * 900}",
    ],
    ids=["doubling", "holding itself", "a long text", "nested"],
)
def test_yaml_that_expands_without_end_is_refused(study, text):
    study.config_file.write_text(text)
    with pytest.raises(StudyError, match=r"config.yaml, line \d+:.*limit"):
        make_plan(study, NEVER)


def test_an_ordinary_alias_is_read(tmp_path):
    (path := tmp_path / "a.yaml").write_text("a: &list [&one 1, 2]\nb: *list\nc: *one")
    assert read_yaml(path) == {"a": ["1", "2"], "b": ["1", "2"], "c": "1"}


@pytest.mark.parametrize(
    "pattern",
    [
        "config/config.yaml",
        "config/gpus/t4.yaml",
        "results/*/timings.csv",
        "results/**/run.json",
    ],
)
def test_conflict_marks_are_named_as_the_cause(study, pattern):
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=[timing()])])
    (path,) = study.root.glob(pattern)
    first, second, *rest = path.read_text().splitlines(keepends=True)
    merged = [first, "<<<<<<< HEAD\n", second, "=======\n", second, ">>>>>>> theirs\n", *rest]
    path.write_text("".join(merged))
    with pytest.raises(StudyError, match=f"{path.name}, line 2:.*conflict"):
        make_plan(study, NEVER)
    if path.suffix == ".csv":
        with pytest.raises(StudyError, match="conflict"):
            load_results()


@pytest.mark.parametrize(
    ("config", "facts"),
    [
        ({"sizes": "8,192"}, ["8 and 192", "8192"]),
        ({"sizes": "512,16,384"}, ["512, 16 and 384", "16384"]),
        ({"lengths": "134,217,728"}, ["134, 217 and 728", "134217728"]),
        ({"sizes": "128,256,512"}, []),
        ({"sizes": "8, 192"}, []),
        ({}, []),
    ],
)
def test_a_list_that_may_be_one_grouped_number_is_read_back(study, capsys, config, facts):
    make_plan(study, NEVER | config)
    said = capsys.readouterr().err
    assert len(said.splitlines()) == bool(facts) and all(fact in said for fact in facts)
