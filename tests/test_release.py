"""What was stored with a release, or written against it, keeps working.

The names here are the releases', so a failure is mended in the code, and not in this file.
"""

import csv
import inspect
import json
import re
import shlex
import shutil

import pandas as pd
import pytest
from release import OWN_KERNELS, VERSIONS, gemm_ladder, unpack
from studies import RTX3090, contents, snakemake

import gemm_ladder as package
from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import Study

pytestmark = pytest.mark.xdist_group("release")

# Our kernels whose code has changed since: their rows are stale, and their winners lapse.
CHANGED = {
    "0.1.0": {"auto", "pipelined", "tensor_split"},
    "0.2.0": {"auto", "bf16_general", "pipelined", "tensor_split", "thin"},
}
# The names of the owner's tables and of ours, before and after `upgrade`.
RENAMED = {
    "0.1.0": {("rtx3090", "layouts"): "my_layouts", ("rtx3090", "training"): "my_training"},
    "0.2.0": {("rtx3090", "layouts"): "my_layouts", ("rtx3090", "builtin_layouts"): "layouts"},
}

TARGETS = (
    "all tune everything compile_all readme random_shapes host_cost input_families sustained "
    "launch_shapes cpu bandwidth sm_shares power"
)
SETTINGS = (
    "gpu=rtx3090 label=lab device=0 measure=required kernels=all sizes=64,100x30x70 lengths=2^10 "
    "basics_sizes=64 cold_l2=false sample_seconds=2 max_call_seconds=2 hang_seconds=30 "
    "profile=true profile_size=128 profile_small_size=64 keep_profiles=true tune_seconds=9 "
    "tune_size=64 random_count=2 random_seed=1 sm_shares=0.5 power_seconds=2 cpu_seconds=2 "
    "partitions={a100:gpu} cluster=false"
)
SIGNATURES = {
    "matmul": lambda a, b, kernel="auto", out=None, alpha=1.0, beta=0.0: None,
    "add": lambda x, y: None,
    "subtract": lambda x, y: None,
    "minimum": lambda x: None,
    "load_results": lambda path=None: None,
}
COMMANDS = (
    "compare a b",
    "diagnose --json --decimal comma export.csv",
    "import --gpu t4 --name 2=naive --size 4096 --decimal point a.txt b.txt",
    "info",
    "init folder",
    "new name",
    "try basic 64x32x16 --type float64 --fill sincos --save out --cpu-seconds 1 --threads 32x8",
    "try add 2^10 --type int32 --fill integers --threads 256 --blocks 4 --one-each",
    "try naive --type float32 --inputs a.csv b.csv --decimal comma",
    "try auto 64 --fill normal",
)
# A user's page that prints every row, through the names that the manual gives a template.
EVERY_ROW = """
{% for name in NAMES %}{% for row in table(name) %}
{{ [name, row] | tojson }}
{% endfor %}{% endfor %}
{{ 1234.5 | figure }} {{ 0.5 | percent }} {{ 2 | times }} {{ 0.001 | microseconds }}
{{ 0.001 | scientific }} {{ ["a", "b", "c"] | map("code") | listed }}
"""


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def released(version, tmp_path_factory):
    return unpack(version, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def rendered(version, tmp_path_factory):
    """The released study after `upgrade`, and a call that measures nothing."""
    study = unpack(version, tmp_path_factory.mktemp("rendered"))
    gemm_ladder("upgrade", cwd=study.root)
    page = EVERY_ROW.replace("NAMES", str(list(stored_rows(study))))
    (study.templates / "every_row.md.j2").write_text(page)
    before = contents(study.results)
    snakemake(study, "--config", "measure=never")
    assert contents(study.results) == before
    return study


@pytest.fixture
def study(rendered, tmp_path):
    return Study(shutil.copytree(rendered.root, tmp_path / "my study"))


def stored_rows(study, renamed=()):
    """By table."""
    tables = {}
    for path in sorted(set(study.results.glob("*/*.csv")) - set(study.results.glob("published/*"))):
        gpu = path.parent.name
        rows = [row | {"gpu": gpu} for row in csv.DictReader(path.read_text().splitlines())]
        tables.setdefault(dict(renamed).get((gpu, path.stem), path.stem), []).extend(rows)
    return tables


def rows_in_report(study):
    page = re.sub(r"\\(.)", r"\1", (study.root / "report/every_row.md").read_text())
    tables = {}
    for name, row in (json.loads(line) for line in page.splitlines() if line.startswith("[")):
        tables.setdefault(name, []).append(row)
    return tables


def assert_same_values(loaded, stored, but=None):
    def is_same(value, cell):
        if isinstance(value, str | bool):
            return str(value) == cell
        return cell == "" if pd.isna(value) else value == float(cell)

    assert len(loaded) == len(stored) > 0
    for row, cells in zip(loaded, stored, strict=True):
        assert not [name for name in cells.keys() - {but} if not is_same(row[name], cells[name])]


def test_load_results_gives_every_timing_with_its_values(released):
    loaded = package.load_results(released.root).to_dict("records")
    assert_same_values(loaded, stored_rows(released)["timings"])


def test_every_row_reaches_the_report_with_its_values_and_as_fresh(version, released, rendered):
    stored, reported = stored_rows(released, RENAMED[version]), rows_in_report(rendered)
    assert stored.keys() == reported.keys()
    for table, rows in reported.items():
        assert_same_values(rows, stored[table], but="code_hash")
    rows = [row for rows in reported.values() for row in rows]
    stale = {row.get("kernel") for row in rows if row["stale"]}
    # The owner of the later study had edited this one, and measured it again on their own card.
    assert stale - {"coalesced"} == CHANGED[version] and ("coalesced" in stale) == (version > "0.2")
    own = [row for row in rows if row["gpu"] == "rtx3090" and "run_id" in row]
    assert own and not any(row["stale"] for row in own)


def test_the_library_gets_the_owners_tuning_winner(rendered):
    table = json.loads((rendered.results / "rtx3090/builtin/library.json").read_text())
    launched = load_kernels(rendered)["launched"].code_hash
    assert ["launched", launched] in (winner[:2] for winner in table["winners"])


def test_the_users_section_and_filters_render(version, rendered):
    analysis = (rendered.root / "report/ANALYSIS.md").read_text()
    assert "RTX 3090 | `mine` | 1024 | 107 | 1.00 \u00d7 |" in analysis
    assert {"0.1.0": "| 4096 | 309.0 |", "0.2.0": "What my kernels are up"}[version] in analysis
    page = (rendered.root / "report/every_row.md").read_text()
    assert page.endswith("1,234 50.0% 2.00 \u00d7 1,000\n1.0e-03 `a`, `b` and `c`\n")


def test_both_cards_tuning_winners_still_decide_what_is_compiled(released, study):
    def shared_bytes(study):
        rows = stored_rows(study)["resources"]
        return {row["gpu"]: row["shared_bytes"] for row in rows if row["kernel"] == "blocktile_2d"}

    before = shared_bytes(released)
    assert before["h100"] == before["h200"] != before["a100"]  # which has no winner
    for gpu in ("h100", "h200"):
        (study.results / gpu / "resources.csv").unlink()
    targets = ("build/h100/published", "build/h200/published")
    snakemake(study, *targets, "--config", "gpu=h100,h200", "kernels=blocktile_2d")
    assert shared_bytes(study) == before


def test_the_users_kernels_launcher_winner_and_rules_measure_as_they_did(version, released, study):
    for path in study.kernels.glob("*.py"):  # as `upgrade` advises
        path.write_text(
            re.sub(r"from gemm_ladder\S+", "from gemm_ladder.launcher", path.read_text())
        )
    kernels = OWN_KERNELS[version]
    words = ("--config", f"kernels={','.join(kernels)}", "sizes=64,100x30x70", "profile=false")
    snakemake(study, "build/rtx3090/published", *words, card=RTX3090)
    for table in ("timings", "beta_cost", "my_layouts"):
        before, after = (
            [row for row in rows[table] if row["gpu"] == "rtx3090" and row["kernel"] in kernels]
            for rows in (stored_rows(released, RENAMED[version]), stored_rows(study))
        )
        assert {row["kernel"] for row in after} == {*kernels}
        for old, new in zip(before, after, strict=True):
            assert new["run_id"] != old["run_id"]
            assert (new["seconds"], new.get("choice")) == (old["seconds"], old.get("choice"))


def test_every_target_and_setting_is_taken(study):
    (study.root / "README.md").write_text(
        "<!-- headline table: start -->\n<!-- headline table: end -->\n"
    )
    rules = ("--dry-run", "--forcerun", "time_kernel", "beta_cost")
    words = (*TARGETS.split(), *rules, "--config")
    settings = [each.replace(":", ": ") for each in SETTINGS.split()]
    planned = snakemake(study, *words, *settings, card=RTX3090)
    for experiment in TARGETS.split()[5:]:
        assert f"build/rtx3090@lab/{experiment}/" in planned


def test_the_slurm_profile_is_taken(study):
    words = ("--profile", "workflow/profiles/slurm", "--dry-run", "--config", "gpu=a100")
    assert "slurm_partition=a100" in snakemake(study, *words, "kernels=mine")


def test_copies_of_the_released_kernels_load_with_every_key_that_they_use(released, study):
    """Users were told to copy these, so their keys stand in users' files too."""
    shutil.copytree(released.kernels, study.kernels, dirs_exist_ok=True)
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text() + "multiple_of: {m: tile_m, n: 2, k: 2}\n")
    planned = snakemake(study, "all", "rivals", "--dry-run", card=RTX3090)
    for path in {*released.kernels.rglob("*.yaml")} - {*released.kernels.glob("ceilings/*")}:
        assert f"build/rtx3090/timings/{path.stem}.json" in planned


@pytest.mark.parametrize("name", SIGNATURES)
def test_each_function_takes_the_arguments_that_it_took(name):
    then = inspect.signature(SIGNATURES[name]).parameters.values()
    now = list(inspect.signature(getattr(package, name)).parameters.values())
    kept, added = now[: len(then)], now[len(then) :]
    assert [each.replace(annotation=each.empty) for each in kept] == list(then)
    assert all(each.default is not each.empty for each in added)


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_takes_the_flags_that_it_took(line):
    assert make_parser().parse_args(shlex.split(line)).main


def test_compare_reads_released_results(released, rendered):
    gemm_ladder("compare", released.results / "h100", rendered.results / "h100", cwd=rendered.root)
