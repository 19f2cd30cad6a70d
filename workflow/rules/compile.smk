from gemm_ladder.study.jobs.compile_kernel import CompileJob


# Compiles a kernel for a card's architecture, and notes what it takes of an SM.
rule compile_kernel:
    input:
        code("core/compile/*.*", "study/jobs/compile_kernel.py"),
        job=on_file(CompileJob),
    output:
        "build/{gpu}/compiled/{kernel}.json",
    log:
        "build/{gpu}/logs/{kernel}.compile.log",
    message:
        "Compiling {wildcards.kernel} for {wildcards.gpu}"
    shell:
        "{JOB}{input.job:q} {output:q} {log:q}"
