from gemm_ladder.study.report import contents
from gemm_ladder.study.report.pages.readme import around_the_table
from gemm_ladder.study.results.fingerprint import DIGESTS

REPORTING_CODE = code("study/report/**/*.py", "study/results/*.py", "core/describe/*.py", "study/experiments/*.py", "study/diagnose/*.py", "study/importing/*.py", "study/tune/search.py")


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
        digests=DIGESTS / "tables.json",
    message:
        "Aggregating the results"
    shell:
        "{JOB}.aggregate_results build/tables {output.digests:q}"


# Draws the report's figures.
rule draft_figures:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        rules.aggregate_results.output,
    output:
        expand("build/{path}", path=_FIGURES),
        digests=DIGESTS / "figure_drafts.json",
    message:
        "Drawing the figures"
    shell:
        "{JOB}.plot_figures build/tables build/report/figures {output.digests:q}"


# Words the findings.
rule draft_pages:
    input:
        FINGERPRINT,
        REPORTING_CODE,
        rules.aggregate_results.output,
    output:
        expand("build/{path}", path=_PAGES),
        digests=DIGESTS / "page_drafts.json",
    message:
        "Rendering the report"
    shell:
        "{JOB}.render_pages build/tables build/report {output.digests:q}"


# Puts the drafts in place once all are made. `update` keeps Snakemake from deleting the old files.
for _name, _files in (("render_pages", _PAGES), ("plot_figures", _FIGURES)):

    rule:
        name:
            _name
        input:
            expand("build/{path}", path=[*_PAGES, *_FIGURES]),
            DIGESTS / "page_drafts.json",
            DIGESTS / "figure_drafts.json",
        output:
            files=[update(path) for path in _files],
            digests=DIGESTS / f"{_name}.json",
        message:
            "Putting the drafts into report/"
        shell:
            "{JOB}.place_report build {output.digests:q} {output.files:q}"


# Joins the pages and figures into one file that works offline, with charts to explore.
rule render_web_page:
    input:
        FINGERPRINT,
        code("study/report/web/*.*"),
        study.files("docs/*.md"),
        rules.aggregate_results.output,
        rules.render_pages.output,
        rules.plot_figures.output,
    output:
        page=update("report/index.html"),
        digests=DIGESTS / "web_page.json",
    message:
        "Rendering the web page"
    shell:
        "{JOB}.render_web_page build/tables {output.page:q} {output.digests:q}"


# Rewrites the headline table of README.md. That file is no output, or Snakemake could delete it.
rule readme:
    message:
        "Rewriting the README's table"
    shell:
        "{JOB}.readme"


# Inside a job, Snakemake would bury these errors under its own.
onstart:
    with exit_without_traceback():
        plan.warn_before_starting(goals())
        if "readme" in goals():
            around_the_table(study.root)
