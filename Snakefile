# gemm-ladder: compile, check, time and profile each kernel on this machine's GPU, then render the
# report from every GPU on record.
#
#   snakemake --cores 1 --config gpu=rtx3090
#
# kernels + config -> compile -> check, time, profile -> results/<gpu>/ -> aggregate -> report/


include: "workflow/rules/common.smk"
include: "workflow/rules/compile.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/tune.smk"
include: "workflow/rules/publish.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/own.smk"  # and through it, every other file there


# The main job. It has no output, so every call ends with its summary.
rule all:
    default_target: True
    input:
        report=[*rules.render_pages.output, *rules.plot_figures.output, *rules.render_web_page.output],
        parcels=lambda wildcards: [path for gpu in plan.gpus for path in parcels(gpu)],
    params:
        notice=lambda wildcards: plan.notice_for(goals()),
    message:
        "Summary"
    shell:
        "{JOB}.summarise_run {input.report[0]:q} --notice={params.notice:q} {input.parcels:q}"


# The main job and a long experiment, or all of them. `parcels` sees which was asked for.
use rule all as bandwidth with:
    default_target: False


use rule all as cpu with:
    default_target: False


use rule all as host_cost with:
    default_target: False


use rule all as input_families with:
    default_target: False


use rule all as launch_shapes with:
    default_target: False


use rule all as power with:
    default_target: False


use rule all as random_shapes with:
    default_target: False


use rule all as sm_shares with:
    default_target: False


use rule all as sustained with:
    default_target: False


use rule all as everything with:
    default_target: False


# Searches each kernel's parameters on the card, in place of the main job.
use rule all as tune with:
    default_target: False


# Stores registers, shared memory and occupancy for every known card. Needs no GPU.
rule compile_all:
    input:
        expand(rules.publish_results.output, gpu=plan.targets),


# On a cluster, only the jobs that need a card are submitted.
workflow.localrules(*(each.name for each in workflow.rules if not needs_the_card(each)))
