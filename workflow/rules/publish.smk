# Merges the findings into results/<gpu>/. Only a stamp is declared as output, because Snakemake
# deletes outputs freely, and a measurement can be made again only on its card.
rule publish_results:
    input:
        FINGERPRINT,
        staged=lambda wildcards: staged_rows(wildcards.gpu),
    output:
        touch("build/{gpu}/published"),
    message:
        "Storing the results in results/{wildcards.gpu}"
    shell:
        "{JOB}.publish_results {wildcards.gpu:q} {input.staged:q}"
