import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.describe.settings import Settings, load_settings
from gemm_ladder.study.describe.sizes import parse_shape


def cubes(*sizes):
    return tuple(Shape(size, size, size) for size in sizes)


def test_the_defaults_are_the_twelve_standard_shapes(study):
    settings = load_settings(study, {})
    odd = {(4096, 2048, 1024), (4095, 4097, 4093), (64, 4096, 4096), (256, 256, 16384)}
    assert set(settings.sizes) == {*cubes(128, 256, 512, 1000, 1024, 2048, 4096, 8192), *odd}


def test_a_key_left_out_of_the_file_means_what_the_file_says(study):
    assert load_settings(study, {"sizes": 1, "readme_card": ""}) == Settings(
        sizes=1, basics_sizes=1, quick_sizes=1, lengths=1
    )
    in_the_file = load_settings(study, {"readme_card": ""})  # which names our own card
    assert in_the_file == Settings(sizes=1).model_copy(update={"sizes": in_the_file.sizes})


@pytest.mark.parametrize(
    "typed", [["128", "256"], [128, 256], "128,256", "128; 256,", "128 256 128"]
)
def test_a_list_may_be_typed_in_any_way(study, typed):
    assert load_settings(study, {"sizes": typed}).sizes == cubes(128, 256)


@pytest.mark.parametrize("typed", ["4x2x1", "4X2X1", "4 x 2 x 1", "4*2*1", "4\u00d72\u00d71"])
def test_a_shape_is_m_by_n_by_k(study, typed):
    assert load_settings(study, {"sizes": typed}).sizes == (Shape(m=4, n=2, k=1),)


@given(st.builds(Shape, *[st.integers(1, 2**40)] * 3))
def test_a_printed_shape_reads_back(shape):
    assert parse_shape(str(shape)) == shape


def test_case_and_snakemakes_own_conversions_do_not_matter(study):
    typed = {"GPU": 4090, "measure": "Never", "kernels": "Blocktile-1D", "cold_l2": "TRUE"}
    settings = load_settings(study, typed)
    assert (settings.gpu, settings.measure) == (("4090",), "never")
    assert (settings.kernels, settings.cold_l2) == (("blocktile_1d",), True)


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ({"size": 128}, "Unknown key 'size' (the nearest is sizes)"),
        ({"sizes": 0}, "'0' is not a size"),
        ({"sizes": -4}, "'-4' is not a size"),
        ({"sizes": 1.5}, "'1.5' is not a size"),
        ({"sizes": "64x64"}, "M x N x K"),
        ({"sizes": "1,024"}, "no digit grouping"),
        ({"sizes": "9" * 5000}, "too large"),
        ({"sizes": []}, "at least 1"),
        ({"kernels": None}, "kernels is empty"),
        ({"measure": "always"}, "'auto', 'required', 'missing' or 'never'"),
        ({"hang_seconds": 0}, "hang_seconds is 0"),
        ({"max_call_seconds": "nan"}, "max_call_seconds is 'nan'"),
        ({"label": "../x"}, "The label '../x' must be"),
        ({"gpu": "t4@a b"}, "The label 'a b' must be"),
        ({"device": -1}, "device is -1"),
        ({"partitions": "gpu"}, "one for each card"),
        ({"partitions": {"t4": "a b"}}, "partitions.t4 is 'a b'"),
        ({"profile": "maybe"}, "profile is 'maybe'"),
        ({"profile_size": "big"}, "'big' is not a size"),
    ],
)
def test_a_bad_setting_gets_one_sentence(study, typed, says):
    with pytest.raises(StudyError) as error:
        load_settings(study, typed)
    assert says in str(error.value)
    assert "\n" not in str(error.value)


def test_a_config_saved_on_windows_is_the_same(study):
    expected = load_settings(study, {})
    study.config_file.write_text(study.config_file.read_text(), "utf-8-sig", newline="\r\n")
    assert load_settings(study, {}) == expected


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"gpu: auto\nsizes: [1, 2\n", "config/config.yaml, line 3: not valid YAML"),
        (b"sizes: 1\nsizes: 2\n", "line 2: not valid YAML (sizes is given twice)"),
        (b"", "key: value"),
        ("sizes: 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_broken_config_file_is_named(study, content, says):
    study.config_file.write_bytes(content)
    with pytest.raises(StudyError) as error:
        load_settings(study, {})
    assert says in str(error.value)
