from gemm_ladder.study.jobs.publish_results import PublishJob


# Merges the findings into results/<gpu>/. Only a stamp is declared as output, because Snakemake
# deletes outputs freely, and a measurement can be made again only on its card.
rule publish_results:
    input:
        FINGERPRINT,
        staged=lambda wildcards: staged_rows(wildcards.gpu),
        job=on_file(PublishJob, goals=GOALS),
    output:
        touch("build/{gpu}/published"),
    message:
        "Storing the results in results/{wildcards.gpu}"
    shell:
        "{JOB}{input.job:q} {input.staged:q}"
