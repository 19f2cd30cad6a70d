# Takes in a user's own rules. docs/own_rule.md explains the three functions.
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.jobs.own_experiment import OwnJob, own_experiment
from gemm_ladder.study.results.own_tables import check_table_name, read_own_table

OWN_TABLES = []


def checked_kernels(wildcards):
    return [on_file(OwnJob)(wildcards), *timed(plan, wildcards.gpu, plan.selected)]


def own_table(name):
    with exit_without_traceback():
        check_table_name(name, [model.table for model in CARD_TABLES])
        if name in OWN_TABLES:
            raise StudyError(f"Two rules have own_table({name!r}): give each a table of its own.")
        for gpu in plan.slots:
            read_own_table(study.results / gpu, name)  # meet a damaged file before measuring
    OWN_TABLES.append(name)
    return f"build/{{gpu}}/own/{name}.json"


def own_outputs(outputs):
    return [path for path in outputs if Path(path).parent.name == "own"]


def own_rules():
    """The table of each rule that has one."""
    return {each.name: Path(path).stem for each in workflow.rules for path in own_outputs(each.output)}


def open_card(input, output, key):
    return own_experiment(STARTED, input, *own_outputs(output), key)


for rules_file in sorted(study.root.glob("workflow/rules/[!.]*.smk")):
    if rules_file.resolve() not in (Path(each.get_path_or_uri(secret_free=True)).resolve() for each in workflow.included):

        include: rules_file


# Without its resources, an experiment would run beside the timing jobs and spoil them.
with exit_without_traceback():
    for each in workflow.rules:
        if own_outputs(each.output) and not needs_the_card(each):
            raise StudyError(f"{each.name} needs `resources: **ON_THE_CARD`, as it opens the card.")


# Snakemake takes no rule with a wildcard as a target, and an experiment's has the card as one.
# So `all` takes its place, and the plan is told which table was asked for.
def _with_own_targets(*words, prepare=workflow._prepare_dag, **options):
    tables = own_rules()
    asked = workflow.dag_settings.targets
    GOALS.update(f"own/{tables[name]}" if name in tables else name for name in asked)
    workflow.dag_settings.targets = {"all" if name in tables else name for name in asked}
    return prepare(*words, **options)


workflow._prepare_dag = _with_own_targets
