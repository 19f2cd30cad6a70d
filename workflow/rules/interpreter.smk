# Snakemake puts the interpreter's path into its commands unquoted, so a space in it would fail
# every job that has `run:` or `script:`, and every job on a cluster.
from snakemake.script import PythonScript
from snakemake_interface_executor_plugins.executors.real import RealExecutor


def _quoted_job(executor, job, unquoted=RealExecutor.format_job_exec):
    python = executor.get_python_executable()
    return unquoted(executor, job).replace(f"{python} -m ", f"{shlex.quote(python)} -m ", 1)


def _quoted_script(script, command, unquoted=PythonScript._execute_cmd, **fields):
    return unquoted(script, command.replace("{py_exec}", "{py_exec:q}"), **fields)


RealExecutor.format_job_exec = _quoted_job
PythonScript._execute_cmd = _quoted_script
