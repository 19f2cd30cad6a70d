import subprocess
from functools import partial
from types import SimpleNamespace

from gemm_ladder.study.plan.cards import IDENTIFIED


# The executor refuses a type of GPU with a hyphen, such as a100-80gb, which Slurm itself takes.
def _gpu_options(checked, job):
    if "-" in (gres := job.resources.get("gres") or ""):
        return f" --gres={shlex.quote(gres)}"
    if "-" in (model := job.resources.get("gpu_model") or ""):
        return f" --gpus={shlex.quote(model)}:{job.resources.get('gpu', 1)}"
    return checked(job)


# It also hides SLURM_CONF from srun, which at some sites then finds no cluster.
def _with_slurm_conf(*words, env=os.environ, **options):
    kept = {name: value for name, value in os.environ.items() if name == "SLURM_CONF"}
    return subprocess.Popen(*words, env=env | kept, **options)


if _submitter := sys.modules.get("snakemake_executor_plugin_slurm"):
    _submitter.set_gres_string = partial(_gpu_options, _submitter.set_gres_string)
if _job_step := sys.modules.get("snakemake_executor_plugin_slurm_jobstep"):
    _job_step.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _with_slurm_conf})


# Which jobs a card has depends on its architecture, so the plan waits for this one.
checkpoint identify_card:
    output:
        IDENTIFIED / "{gpu}.json",
    resources:
        **ON_THE_CARD,
    message:
        "Asking a node which card {wildcards.gpu} is, since it has no file in config/gpus"
    shell:
        "{JOB}.card_job:identify_card {wildcards.gpu:q} {output:q}"


def whole_plan():
    """For an input function that needs all the cards."""
    global plan
    for name in plan.unidentified:
        checkpoints.identify_card.get(gpu=name)
    if plan.unidentified:
        plan = make_plan(study, config)
    return plan
