import pytest
from studies import add_kernel

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.errors import StudyError


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("title:", "titel:", "Unknown key 'titel' (the nearest is title)"),
        ("cdiv(m, tile_m)", "cdiv(m, tile)", "'tile' is undefined"),
        ("cdiv(m, tile_m)", "m / 7", "not a whole number"),
        ("cdiv(m, tile_m)", "m +* 1", "cannot be worked out"),
        ("[tile_m * tile_n]", "[tile_m * n]", "'n' is undefined"),
        ("[tile_m * tile_n]", "[\"'many'\"]", "not a whole number"),
        ("    grid:", "    # grid:", "one entry with a grid, or a launcher"),
        ("rung: 1", "launcher: absent.py", "absent.py cannot be read"),
    ],
)
def test_a_bad_description_is_named_with_its_fault(study, old, new, says):
    add_kernel(study, "mine")
    rewrite(study.kernels / "mine.yaml", old, new)
    with pytest.raises(StudyError, match=r"^kernels/") as error:
        load_kernels(study)
    assert says in str(error.value)


def test_a_source_without_a_description_is_not_passed_over(study):
    (study.kernels / "mine.cu").touch()
    with pytest.raises(StudyError, match=r"needs a description, mine\.yaml"):
        load_kernels(study)


def test_rungs_come_in_order_and_the_baseline_last(study):
    add_kernel(study, "a_tenth", rung=10)
    add_kernel(study, "z_second", rung=2)
    assert list(load_kernels(study)) == ["z_second", "a_tenth", "cublas"]


def test_a_kernel_is_found_in_any_folder_and_the_users_shadows_ours(study):
    for folder, rung in (("fp32", 1), ("drafts/new", 2), ("", 3)):
        add_kernel(study, "mine", rung)
        (study.kernels / folder).mkdir(parents=True, exist_ok=True)
        for path in list(study.kernels.glob("mine.*")):
            path.rename(study.kernels / folder / path.name)
        assert load_kernels(study)["mine"].description.rung == rung


def test_other_yaml_files_in_a_folder_are_left_alone(study):
    (study.kernels / "rivals" / "notes.yaml").write_text("to do: [everything]")
    assert list(load_kernels(study)) == ["cublas"]
