"""A table or rule that the release did not have may be a user's. Then ours takes another name."""

import re

from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study

ASIDE = "builtin_"  # in front of our name

# The release refused these to users. Never add to them.
RELEASED_TABLES = (
    *("timings", "cold_l2", "variants", "sustained", "input_families", "random_shapes"),
    *("host_cost", "bandwidth", "sm_shares", "power", "launch_shapes", "cpu", "trials", "tuning"),
    *("counters", "ceilings", "resources"),
)


def rule_names(study: Study) -> set[str]:
    """Those that are spelt out. A later rule of ours is named by `unless_taken`, so it is not."""
    return _in_rules(study, r"^ *(?:rule|checkpoint|use rule .+ as) +(\w+) *(?::|with|$)")


def own_table_names(study: Study) -> set[str]:
    return _in_rules(study, r"""^[^#\n]*\bown_table\(\s*["'](\w+)""")


def _in_rules(study: Study, pattern: str) -> set[str]:
    paths = (*study.root.glob("Snakefile"), *study.root.glob("workflow/rules/[!.]*.smk"))
    return {name for path in paths for name in re.findall(pattern, read_text(path), re.MULTILINE)}
