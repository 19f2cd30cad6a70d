from gemm_ladder.study.report import contents
from gemm_ladder.study.report.pages.readme import around_the_table
from gemm_ladder.study.results.fingerprint import note_rendered

REPORTING_CODE = code("study/jobs/report.py", "study/report/**/*.py", "study/results/*.py", "core/describe/*.py", "study/experiments/*.py", "study/diagnose/*.py", "study/importing/*.py", "study/tune/search.py")


_PAGES = expand("report/{page}", page=contents.pages(study))
_FIGURES = expand("report/figures/{figure}.svg", figure=contents.figures(study))


# Joins the tables of every measured card, and marks the rows whose kernel has changed since.
rule aggregate_results:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        lambda wildcards: expand(rules.publish_results.output, gpu=whole_plan().cards(goals())),
    output:
        expand("build/tables/{table}.csv", table=[model.table for model in contents.TABLES]),
    message:
        "Aggregating the results"
    shell:
        "{JOB}.report:aggregate_results build/tables"


# Draws the report's figures, as drafts under build/.
rule plot_figures:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        rules.aggregate_results.output,
    output:
        expand("build/{path}", path=_FIGURES),
    message:
        "Drawing the figures"
    shell:
        "{JOB}.report:plot_figures build/tables build/report/figures"


# Words the findings, as drafts under build/.
rule render_pages:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        rules.aggregate_results.output,
    output:
        expand("build/{path}", path=_PAGES),
    message:
        "Rendering the report"
    shell:
        "{JOB}.report:render_pages build/tables build/report"


# Puts the drafts in place once all are made. `update` keeps Snakemake from deleting the old files.
rule place_report:
    input:
        rules.render_pages.output,
        rules.plot_figures.output,
    output:
        files=[update(path) for path in (*_PAGES, *_FIGURES)],
        stamp=touch("build/report/placed"),  # goes with the drafts, and so brings this rule back
    message:
        "Putting the drafts into report/"
    shell:
        "{JOB}.report:place_report build {output.files:q}"


# Joins the pages and figures into one file that works offline, with charts to explore.
rule render_web_page:
    input:
        FINGERPRINT,
        code("study/report/web/*.*"),
        study.files("docs/*.md"),
        rules.aggregate_results.output,
        rules.place_report.output,
    output:
        update("report/index.html"),
    message:
        "Rendering the web page"
    shell:
        "{JOB}.report:render_web_page build/tables {output:q}"


# Rewrites the headline table of README.md. That file is no output, or Snakemake could delete it.
rule readme:
    message:
        "Rewriting the README's table"
    shell:
        "{JOB}.report:readme"


# Inside a job, Snakemake would bury these errors under its own.
onstart:
    with exit_without_traceback():
        plan.warn_before_starting(goals())
        if "readme" in goals():
            around_the_table(study.root)


onsuccess:
    note_rendered(study)
