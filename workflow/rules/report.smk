from gemm_ladder.study.report import contents
from gemm_ladder.study.results.fingerprint import note_rendered

REPORTING_CODE = code("study/jobs/report.py", "study/report/**/*.py", "study/results/*.py", "core/describe/*.py", "study/experiments/*.py", "study/diagnose/*.py", "study/importing/*.py")


_PAGES = expand("report/{page}", page=contents.pages(study))
_FIGURES = expand("report/figures/{figure}.svg", figure=contents.figures(study))


# The report reads results/ itself, so it waits until every card's new rows are stored there.
_PUBLISHED = lambda wildcards: expand(rules.publish_results.output, gpu=whole_plan().cards(goals()))


# Draws the report's figures, as drafts under build/.
rule plot_figures:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        _PUBLISHED,
    output:
        expand("build/{path}", path=_FIGURES),
    message:
        "Drawing the figures"
    shell:
        "{JOB}.report:plot_figures build/report/figures"


# Words the findings, as drafts under build/.
rule render_pages:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        _PUBLISHED,
    output:
        expand("build/{path}", path=_PAGES),
    message:
        "Rendering the report"
    shell:
        "{JOB}.report:render_pages build/report"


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
        rules.place_report.output,
    output:
        update("report/index.html"),
    message:
        "Rendering the web page"
    shell:
        "{JOB}.report:render_web_page {output:q}"


# Rewrites the headline table of README.md. That file is no output, or Snakemake could delete it.
rule readme:
    message:
        "Rewriting the README's table"
    shell:
        "{JOB}.report:readme"


# Inside a job, Snakemake would bury these errors under its own.
onstart:
    with exit_without_traceback():
        warn_before_starting(plan, goals())
        if "readme" in goals():
            contents.around_the_table(study.root)


onsuccess:
    note_rendered(study)
