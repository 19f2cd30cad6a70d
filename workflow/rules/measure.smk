from gemm_ladder.study.plan.params import CeilingsParams, ProfileParams, TimeParams, TrainParams
from gemm_ladder.study.plan.plan import IN_PYTORCH

MEASURING_CODE = code("core/api.py", "core/vectors.py", "*/gpu/*.*", "study/check/*.py", "study/measure/*.*", "study/experiments/**/*.py", "study/jobs/context.py")
TIMING_THE_HOST = ("cpu", "host_cost")


# Checks a kernel and times it at each size, in turns with the baseline.
rule time_kernel:
    input:
        lambda wildcards: compiled(wildcards.gpu, wildcards.kernel),
        MEASURING_CODE,
        code("study/jobs/time_kernel.py"),
        offered=lambda wildcards: plan.offered_timings(wildcards.gpu, wildcards.experiment, wildcards.kernel),
        job=on_file(TimeParams),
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
        "{JOB}.time_kernel {input.job:q} {STARTED} {output:q} {log:q} {input.offered:q}"


# Reads the hardware counters of one call, if the kernel passed its checks.
rule profile_kernel:
    input:
        code("study/jobs/profile_kernel.py", "study/diagnose/metrics.py", "study/profile/*.py", "study/parsing/*.py"),
        timed=lambda wildcards: plan.timed(wildcards.gpu, [wildcards.kernel]),
        job=on_file(ProfileParams),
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
        "{JOB}.profile_kernel {input.job:q} {STARTED} {output:q} {log:q} {input.timed:q}"


# Measures the FFMA rate, and the bandwidth of DRAM, L2 and shared memory.
rule measure_ceilings:
    input:
        MEASURING_CODE,
        code("study/jobs/measure_ceilings.py"),
        job=on_file(CeilingsParams),
    output:
        "build/{gpu}/ceilings.json",
    log:
        "build/{gpu}/logs/ceilings.log",
    resources:
        **in_the_queue(),
    message:
        "Measuring the ceilings of {wildcards.gpu}"
    shell:
        "{JOB}.measure_ceilings {input.job:q} {STARTED} {output:q} {log:q}"


# Times attention, training steps or whole programs: in PyTorch alone, and with our kernels.
rule train_models:
    input:
        MEASURING_CODE,
        code("study/jobs/train_models.py", "study/jobs/time_attention.py", "torch/*.py", "study/training/*.py"),
        job=on_file(TrainParams),
    output:
        "build/{gpu}/{experiment}.json",
    log:
        "build/{gpu}/logs/{experiment}.log",
    wildcard_constraints:
        experiment="|".join(IN_PYTORCH),
    params:
        module=lambda wildcards: "time_attention" if wildcards.experiment == "attention" else "train_models",
    resources:
        **in_the_queue(QUEUE),
    message:
        "Timing {wildcards.experiment} in PyTorch on {wildcards.gpu}"
    shell:
        "{JOB}.{params.module} {input.job:q} {STARTED} {output:q} {log:q}"
