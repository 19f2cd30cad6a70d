from gemm_ladder.jobs.orders import ceilings_order, profile_order, time_order
from gemm_ladder.measure.experiments import EXPERIMENTS

MEASURING_CODE = code("gpu/*.py", "gpu/*.cu", "measure/*.py", "measure/*.cpp", "jobs/visit.py")


# Checks a kernel and times it at each size, in turns with the baseline.
rule time_kernel:
    input:
        on_file(time_order),
        lambda wildcards: compiled(wildcards.gpu, wildcards.kernel),
        MEASURING_CODE,
        code("jobs/time_kernel.py"),
    output:
        "build/{gpu}/{experiment}/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.{experiment}.log",
    wildcard_constraints:
        experiment="|".join(EXPERIMENTS),
    params:
        order=lambda wildcards: time_order(plan, **wildcards),
    resources:
        **ON_THE_CARD,
    message:
        "Checking and timing {wildcards.kernel} on {wildcards.gpu}, for {wildcards.experiment}.csv"
    shell:
        "{JOB}.time_kernel {params.order:q} {STARTED} {output:q} {log:q}"


# Reads the hardware counters of one call, if the kernel passed its checks.
rule profile_kernel:
    input:
        on_file(profile_order),
        code("jobs/profile_kernel.py", "jobs/launch_once.py", "diagnose/metrics.py", "profile/*.py", "parsing/*.py"),
        timed=f"build/{{gpu}}/{plan.main_table}/{{kernel}}.json",
    output:
        "build/{gpu}/profiled/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.profile.log",
    params:
        order=lambda wildcards: profile_order(plan, **wildcards),
    resources:
        **ON_THE_CARD,
    message:
        "Profiling {wildcards.kernel} on {wildcards.gpu}"
    shell:
        "{JOB}.profile_kernel {params.order:q} {STARTED} {input.timed:q} {output:q} {log:q}"


# Measures the FFMA rate, and the bandwidth of DRAM, L2 and shared memory.
rule measure_ceilings:
    input:
        on_file(ceilings_order),
        MEASURING_CODE,
        code("jobs/measure_ceilings.py"),
    output:
        "build/{gpu}/ceilings.json",
    log:
        "build/{gpu}/logs/ceilings.log",
    params:
        order=lambda wildcards: ceilings_order(plan, **wildcards),
    resources:
        **ON_THE_CARD,
    message:
        "Measuring the ceilings of {wildcards.gpu}"
    shell:
        "{JOB}.measure_ceilings {params.order:q} {STARTED} {output:q} {log:q}"
