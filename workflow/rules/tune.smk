from gemm_ladder.study.jobs.tune_kernel import TuneJob


# Searches a kernel's parameters, going on from the stored trials.
rule tune_kernel:
    input:
        job=on_file(TuneJob),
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
        "{JOB}{input.job:q} {params.started} {output:q} {log:q} {threads}"
