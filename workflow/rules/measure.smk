from gemm_ladder.study.jobs.measure_ceilings import CeilingsJob
from gemm_ladder.study.jobs.profile_kernel import ProfileJob
from gemm_ladder.study.jobs.time_kernel import PARTS_OF_MAIN_TABLE, TimeJob
from gemm_ladder.study.jobs.train_models import PyTorchJob

MEASURING_CODE = code("core/api.py", "core/vectors.py", "*/gpu/*.*", "study/check/*.py", "study/measure/*.*", "study/experiments/**/*.py", "study/jobs/card_job.py")
TIMING_THE_HOST = ("cpu", "host_cost")


# Checks a kernel and times it at each size, in turns with the baseline.
rule time_kernel:
    input:
        lambda wildcards: compiled(wildcards.gpu, wildcards.kernel),
        MEASURING_CODE,
        code("study/jobs/time_kernel.py"),
        offered=lambda wildcards: list(offered_timings(plan, **wildcards)),
        job=on_file(TimeJob),
    output:
        "build/{gpu}/{experiment}/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.{experiment}.log",
    wildcard_constraints:
        experiment="|".join([*EXPERIMENTS, *PARTS_OF_MAIN_TABLE]),
    resources:
        **in_the_queue(lambda wildcards: QUEUE if wildcards.experiment in TIMING_THE_HOST else 1),
    message:
        "Checking and timing {wildcards.kernel} on {wildcards.gpu}, for {wildcards.experiment}"
    shell:
        "{JOB}{input.job:q} {STARTED} {output:q} {log:q} {input.offered:q}"


# Reads the hardware counters of one call, if the kernel passed its checks.
rule profile_kernel:
    input:
        code("study/jobs/profile_kernel.py", "study/diagnose/metrics.py", "study/profile/*.py", "study/parsing/*.py"),
        timed=lambda wildcards: timed(plan, wildcards.gpu, [wildcards.kernel]),
        job=on_file(ProfileJob),
    output:
        "build/{gpu}/profiled/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.profile.log",
    priority: 1  # soon after its timing, so that the kernels' lines come evenly
    resources:
        **in_the_queue(),
    message:
        "Profiling {wildcards.kernel} on {wildcards.gpu}"
    shell:
        "{JOB}{input.job:q} {STARTED} {output:q} {log:q}"


# Measures the FFMA rate, and the bandwidth of DRAM, L2 and shared memory.
rule measure_ceilings:
    input:
        MEASURING_CODE,
        code("study/jobs/measure_ceilings.py"),
        job=on_file(CeilingsJob),
    output:
        "build/{gpu}/ceilings.json",
    log:
        "build/{gpu}/logs/ceilings.log",
    resources:
        **in_the_queue(),
    message:
        "Measuring the ceilings of {wildcards.gpu}"
    shell:
        "{JOB}{input.job:q} {STARTED} {output:q} {log:q}"


# Times attention, training steps or whole programs: in PyTorch alone, and with our kernels.
rule train_models:
    input:
        MEASURING_CODE,
        code("study/jobs/train_models.py", "torch/*.py", "study/training/*.py"),
        job=on_file(PyTorchJob),
    output:
        "build/{gpu}/{experiment}.json",
    log:
        "build/{gpu}/logs/{experiment}.log",
    wildcard_constraints:
        experiment="|".join(IN_PYTORCH),
    resources:
        **in_the_queue(QUEUE),
    message:
        "Timing {wildcards.experiment} in PyTorch on {wildcards.gpu}"
    shell:
        "{JOB}{input.job:q} {STARTED} {output:q} {log:q}"
