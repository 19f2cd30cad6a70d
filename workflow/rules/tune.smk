from gemm_ladder.jobs.orders import tune_order


# Searches a kernel's parameters, going on from the trials on record.
rule tune_kernel:
    input:
        on_file(tune_order),
    output:
        "build/{gpu}/tuned/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.tune.log",
    params:
        order=lambda wildcards: tune_order(plan, **wildcards),
        started=STARTED,  # so that every call takes the search up again
    threads: 16  # at most, to compile on
    resources:
        **ON_THE_CARD,
    message:
        "Tuning {wildcards.kernel} on {wildcards.gpu}"
    shell:
        "{JOB}.tune_kernel {params.order:q} {params.started} {threads} {output:q} {log:q}"
