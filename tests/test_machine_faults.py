"""What goes wrong with a machine costs no measurement, and gives away no user's name."""

import pytest
from studies import RTX3090, add_kernel, contents, snakemake, statuses

from gemm_ladder import load_results


def measure(study, kernel, sizes, target="build/rtx3090/published", **machine):
    settings = (f"kernels={kernel}", f"sizes={sizes}", "profile=no")
    snakemake(study, target, "--config", *settings, card=RTX3090, **machine)
    return statuses(study)


def test_a_missing_package_replaces_no_time_and_leaves_no_row_once_it_is_back(study):
    (study.kernels / "mine.yaml").write_text(
        "title: Mine\nidea: Mine.\nsource: f.py\nfunction: f\n"
    )
    (study.kernels / "f.py").write_text(
        "import os\n\nif os.environ.get('FAKE_UNINSTALLED'):\n    import a_package\n\n\n"
        "def f(a, b):\n    return (a.astype(float) @ b).astype(a.dtype)\n"
    )
    measure(study, "mine", "32")
    timed = load_results()
    found = measure(study, "mine", "32,64", uninstalled="1")
    assert found == {("mine", 32): "ok", ("mine", 64): "missing_tool"}
    assert load_results()[:1].equals(timed)
    assert set(measure(study, "mine", "32,64", "all").values()) == {"ok"}


@pytest.mark.parametrize("fault", ["in_use", "busy"])
def test_what_a_card_in_use_spoiled_is_measured_again_by_the_next_call(study, fault):
    measure(study, "cublas", "32", **{fault: "1"})
    (spoiled,) = load_results()["measured_at"]
    assert measure(study, "cublas", "32", "all") == {("cublas", 32): "ok"}
    assert load_results()["measured_at"][0] > spoiled
    assert (study.results / "rtx3090/ceilings.csv").exists()


def test_a_card_that_cannot_be_opened_replaces_no_time(study):
    measure(study, "cublas", "32")
    found = measure(study, "cublas", "32,64", broken="1")
    assert found == {("cublas", 32): "ok", ("cublas", 64): "card_busy"}


def test_tune_without_a_card_says_so_before_any_job(study):
    said = snakemake(study, "tune", "--config", "gpu=t4", fails=True)
    assert "Error: Nothing can be tuned, because no card was found" in said and "to go" not in said


def test_a_compilers_error_stores_no_path_of_the_user(study):
    (study.kernels / "mine.yaml").write_text(
        "title: Mine\nidea: Mine.\nsource: mine.cu\ncall: k()\n"
    )
    (study.kernels / "mine.cu").write_text("void k() { no_such_name; }\n")
    add_kernel(study, "naive", extra="#error no_such_name\n")
    assert set(measure(study, "mine,naive", "32").values()) == {"compile_error"}
    stored = contents(study.results)
    assert b"kernels/mine.cu" in stored["rtx3090/resources.csv"]
    assert [name for name, data in stored.items() if bytes(study.root.parent) in data] == []
