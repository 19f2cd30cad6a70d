"""Reads the report as facts: the findings, and the names and numbers in a part of a page."""

import re
from contextlib import chdir
from unittest.mock import patch

from fake_pictures import PICTURES, stand_ins

from gemm_ladder.study.jobs import report
from gemm_ladder.study.report.pages.templates import gather_findings, render
from gemm_ladder.study.report.results import read_results


class Report:
    def __init__(self, study, results=None):
        """Of what is stored in the study, unless it is given results."""
        results = results or read_results(study)
        self.study, self.results, self.found = study, results, gather_findings(results)

    def __getitem__(self, name):
        return self.found[name]

    def page(self, name="ANALYSIS"):
        return render(self.study, f"{name}.md", self.found)

    def section(self, name):
        """By its template's name, less the number."""
        (path,) = self.study.templates.glob(f"sections/*_{name}.md.j2")
        return self.page(f"sections/{path.name.removesuffix('.md.j2')}")


def passages(text, *facts):
    """The paragraphs, list items and table rows that hold all the facts, as whole words."""
    wanted = [re.compile(rf"(?<![\w.,]){re.escape(str(fact))}(?![.,]?\d|\w)") for fact in facts]
    found = re.split(r"\n(?=\n|- |1\. |\||#)", text)
    return [passage for passage in found if all(fact.search(passage) for fact in wanted)]


def render_report(study, draws=(), otherwise="not drawn"):
    """The job, in this process. Of the figures and the web page, only `draws` are real."""
    with chdir(study.root), patch.dict(vars(report), stand_ins(PICTURES - {*draws}, otherwise)):
        report.render_report("2")
