import os
import shlex
import sys
from pathlib import Path

from gemm_ladder.core.errors import exit_without_traceback
from gemm_ladder.study.experiments import EXPERIMENTS, IN_PYTORCH, TARGETS
from gemm_ladder.study.jobs.card_job import queue_length
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import notice_for, offered_timings, stages, timed, warn_before_starting
from gemm_ladder.study.jobs.summarise_run import show_progress
from gemm_ladder.study.results.fingerprint import FINGERPRINT, drop_stamp_if_edited, refresh_fingerprint
from gemm_ladder.study.results.rows import now
from gemm_ladder.study.results.staged import drop_damaged
from gemm_ladder.core.folders import PACKAGE, STUDY_VARIABLE, Study

study = Study(Path.cwd())
os.environ[STUDY_VARIABLE] = str(study.root)
with exit_without_traceback():
    plan = make_plan(study, config, in_a_job=not workflow.is_main_process)
    if workflow.is_main_process:
        drop_stamp_if_edited(study)
        refresh_fingerprint(study)
        os.environ["GEMM_LADDER_STARTED"] = now().replace(microsecond=0).isoformat()


envvars:
    "GEMM_LADDER_STARTED",


JOB = f"{shlex.quote(sys.executable)} -m gemm_ladder.study.jobs "  # then a job's file, or .MODULE:FUNCTION
# Names this call's rows. It is no rule's parameter, or every call would redo everything.
# A job that reads the Snakefile again inherits it.
STARTED = os.environ["GEMM_LADDER_STARTED"]

# The resources of a rule that needs the card.
ON_THE_CARD = {"gpu": 1}
if plan.settings.cluster:
    ON_THE_CARD["gpu"] = 0 if plan.settings.gres else 1  # any but 0 becomes --gpus
    for _name in ("slurm_partition", "gres" if plan.settings.gres else "gpu_model"):
        ON_THE_CARD[_name] = lambda wildcards, name=_name: plan.slurm_resource(wildcards.gpu, name)

# Our own jobs take turns by a lock, so a few may start together, whatever --cores is.
QUEUE = queue_length(study.root) if plan.slots and not plan.settings.cluster else 1
workflow.register_resource("gpu_queue", QUEUE)
if not plan.settings.cluster:
    ON_THE_CARD["gpu_queue"] = QUEUE


def in_the_queue(places=1):
    """The resources of such a job. One that times the host as well takes every place."""
    return ON_THE_CARD if plan.settings.cluster else {"gpu_queue": places}


_shown = workflow.output_settings
if workflow.is_main_process and not (_shown.verbose or _shown.dryrun or _shown.printshellcmds):
    show_progress(logger, silent_rules=["compile_kernel", "profile_kernel"] if plan.slots else [])


wildcard_constraints:
    gpu="[^/]+",
    kernel="[a-z0-9_.]+",


def code(*patterns):
    """Files of the package, as inputs, so that editing one reruns the rules that use it."""
    return sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))


def on_file(kind, **more):
    """A job as an input file: Snakemake forgets a rule's own parameters along with .snakemake/."""

    def write(wildcards):
        path = Path("build/params", ".".join([kind.__name__, *wildcards, "json"]))
        if workflow.is_main_process:
            kind(plan, **wildcards, **more).write(path)
            workflow.iocache.exists_local[str(path)] = True  # its folder may be listed already
        return path

    return write


GOALS = set()


def goals():
    """Known only once the Snakefile is read, so rules must ask from an input function."""
    return GOALS


def needs_the_card(rule):
    return "gpu" in rule.resources or "gpu_queue" in rule.resources


def compiled(gpu, kernel):
    """A library's kernel has nothing to compile, and a variant is compiled by its own job."""
    has_source = kernel in plan.kernels and plan.kernels[kernel].is_compiled
    return expand(rules.compile_kernel.output, gpu=gpu, kernel=[kernel] if has_source else [])


def staged_rows(gpu):
    """All that this call finds out about a card."""
    return [f"build/{gpu}/{stage}.json" for stage in stages(plan, gpu, goals(), OWN_TABLES)]
