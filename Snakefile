# gemm-ladder: compile, check, time and profile each kernel on this machine's GPU, then render the
# report from every GPU in results/.
#
#   snakemake --cores 1 --config gpu=rtx3090
#
# kernels + config -> compile -> check, time, profile -> results/<gpu>/ -> report/


include: "workflow/rules/common.smk"
include: "workflow/rules/interpreter.smk"
include: "workflow/rules/slurm.smk"
include: "workflow/rules/compile.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/tune.smk"
include: "workflow/rules/publish.smk"
include: "workflow/rules/report.smk"


# `all` is the main job. An experiment's target adds that experiment, and `everything` all of them.
# In its place, `quick` times the ladders at one size, `rivals` times the rivals, and `tune` searches
# each kernel's parameters.
# `staged_rows` sees which was asked for.
# None has an output, so every call ends with its summary.
for target in ("all", "quick", "fp16", *TARGETS, "training", "rivals", "everything", "tune"):

    rule:
        name:
            target
        default_target: target == "all"
        input:
            report=rules.render_report.output,
            staged=lambda wildcards: [path for gpu in whole_plan().gpus for path in staged_rows(gpu)],
        params:
            notice=lambda wildcards: notice_for(plan, goals(), own_rules()),
        message:
            "Summary"
        shell:
            "{JOB}.summarise_run:main {input.report[0]:q} --notice={params.notice:q} {input.staged:q}"


# Stores registers, shared memory and occupancy for every known card. Needs no GPU.
rule compile_all:
    input:
        expand(rules.publish_results.output, gpu=plan.targets),


include: "workflow/rules/own.smk"  # and through it, every other file in the study's workflow/rules


if workflow.is_main_process:
    for _gpu in plan.targets:
        drop_damaged(f"build/{_gpu}/{stage}.json" for stage in stages(plan, _gpu, ["everything", "tune", "quick"], OWN_TABLES))

# A user's rule may take no lock, so no other job for the card starts beside it.
for each in workflow.rules:
    if "gpu" in each.resources and not plan.settings.cluster:
        each.resources["gpu_queue"] = QUEUE

# On a cluster, only the jobs that need a card are submitted.
workflow.localrules(*(each.name for each in workflow.rules if not needs_the_card(each)))
