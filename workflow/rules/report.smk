from gemm_ladder.study.report import contents
from gemm_ladder.study.results.fingerprint import RENDERED, note_rendered


# Words the findings, draws the figures, and joins both into one web page that works offline.
rule render_report:
    input:
        FINGERPRINT,
        code("study/jobs/report.py", "study/report/**/*.py", "study/report/web/*.*", "study/results/*.py", "*/describe/*.py", "study/experiments/*.py", "study/diagnose/*.py", "study/importing/*.py"),
        study.files("docs/*.md"),
        # The report reads results/ itself, so it waits until every card's new rows are stored there.
        lambda wildcards: expand(rules.publish_results.output, gpu=whole_plan().cards(goals())),
    output:
        # `update` keeps Snakemake from deleting the old files.
        [update(f"report/{name}") for name in (*contents.pages(study), *contents.figures(study), contents.WEB_PAGE)],
        touch(RENDERED),
    threads: 8  # at most, to draw on
    message:
        "Rendering the report"
    shell:
        "{JOB}.report:render_report {threads}"


# Rewrites the headline table of README.md. That file is no output, or Snakemake could delete it.
rule readme:
    message:
        "Rewriting the README's table"
    shell:
        "{JOB}.readme:readme"


# Inside a job, Snakemake would bury these errors under its own.
onstart:
    with exit_without_traceback():
        warn_before_starting(plan, goals())
        if "readme" in goals():
            contents.around_the_table(study.root)


onsuccess:
    note_rendered(study)
