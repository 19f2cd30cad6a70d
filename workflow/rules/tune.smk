from gemm_ladder.study.plan.params import TuneParams


# Searches a kernel's parameters, going on from the stored trials.
rule tune_kernel:
    input:
        job=on_file(TuneParams),
    output:
        "build/{gpu}/tuned/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.tune.log",
    params:
        started=STARTED,  # so that every call takes the search up again
    threads: 16  # at most, to compile on
    resources:
        **in_the_queue(QUEUE),
    message:
        "Tuning {wildcards.kernel} on {wildcards.gpu}"
    shell:
        "{JOB}.tune_kernel {input.job:q} {params.started} {threads} {output:q} {log:q}"
