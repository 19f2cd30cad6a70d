"""./run on the machines that users have. Its Pythons are fakes, which install nothing."""

import shutil
import subprocess

import pytest
from studies import REPOSITORY

PYTHON = """#!/bin/sh
case $2 in
  venv) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python" ;;
  pip) sleep 0.1; echo 3.MINOR >>installs ;;
  *version_info*) echo MINOR ;;
  *) exit 1 ;;
esac
"""
# As on NFS, which refuses an exclusive lock on a file that is not open for writing.
NFS_FLOCK = f"""#!/bin/sh
printf x >&"$1" || exit 65
exec {shutil.which("flock")} "$@"
"""
TOOLS = (
    "bash",
    "cat",
    "cksum",
    "cp",
    "dirname",
    "echo",
    "flock",
    "mkdir",
    "rm",
    "sleep",
    "tr",
)


class Checkout:
    def __init__(self, root):
        self.root, self.tools = root, root / "tools"
        self.tools.mkdir()
        for name in ("run", "pyproject.toml", "requirements.lock"):
            shutil.copy(REPOSITORY.root / name, root)
        for tool in TOOLS:
            (self.tools / tool).symlink_to(shutil.which(tool))
        self.add_pythons({"python3": 12})

    def add(self, name, script):
        (path := self.tools / name).unlink(missing_ok=True)
        path.write_text(script)
        path.chmod(0o755)

    def add_pythons(self, minors):
        for name, minor in minors.items():
            self.add(name, PYTHON.replace("MINOR", str(minor)))

    def start(self):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        path = {"PATH": str(self.tools)}
        return subprocess.Popen(["./run", "echo", "a  b"], cwd=self.root, env=path, **pipes)

    def run(self):
        return self.start().communicate(timeout=60)

    @property
    def installs(self):
        return (self.root / "installs").read_text().split()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    ("pythons", "chosen"),
    [
        ({"python3": 14, "python3.12": 12}, "3.12"),
        ({"python3": 11, "python3.13": 13}, "3.11"),
        ({"python3": 9, "python3.13": 13, "python3.14": 14}, "3.13"),
        ({"python3": 14}, "3.14"),
    ],
)
def test_a_python_that_needs_a_compiler_is_the_last_choice(checkout, pythons, chosen):
    checkout.add_pythons(pythons)
    said, complaints = checkout.run()
    assert (said, checkout.installs) == ("a  b\n", [chosen])
    assert complaints.count("compiler") == (chosen == "3.14")


def test_a_python_that_is_too_old_is_refused(checkout):
    checkout.add_pythons({"python3": 10})
    said, complaints = checkout.run()
    assert not said and "3.11" in complaints


def test_calls_at_once_install_once_even_on_nfs(checkout):
    checkout.add("flock", NFS_FLOCK)
    calls = [checkout.start() for _ in range(3)]
    assert [call.communicate()[0] for call in calls] == ["a  b\n"] * 3
    assert checkout.installs == ["3.12"]


def test_a_file_system_without_locks_gets_a_notice_and_only_while_installing(checkout):
    checkout.add("flock", "#!/bin/sh\nexit 1")
    said, complaints = checkout.run()
    assert said == "a  b\n" and "no lock" in complaints
    assert checkout.run() == ("a  b\n", "")


def test_it_runs_with_crlf_line_ends(checkout):
    script = checkout.root / "run"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    assert checkout.run()[0] == "a  b\n"


def test_git_on_windows_checks_out_lf_line_ends(checkout):
    shutil.copy(REPOSITORY.root / ".gitattributes", checkout.root)
    for words in ("init -q", "add run", "-c core.autocrlf=true checkout-index --prefix=new/ run"):
        subprocess.run(["git", *words.split()], cwd=checkout.root, check=True)
    assert b"\r" not in (checkout.root / "new/run").read_bytes()
