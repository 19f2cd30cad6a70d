"""Gives rows today's hash in place of that of release 0.1.0, which took files as typed.

That hash is worked out again from the study's files. Where ours have changed since, but not their
machine code, hashes.csv has the old hash and the new.
"""

import hashlib
import json
import re
import tempfile
from pathlib import Path

from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.kernels import Kernel, load_kernels, load_probes, with_variants
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, bundled_study
from gemm_ladder.study.layout import Files, name_in
from gemm_ladder.study.migrate.copies import HASH_TABLE
from gemm_ladder.study.results.winners import tuned_for

KEYS = {"operation", "parameters", "entries", "min_compute_capability", "multiple_of"}

# By a kernel's name and its old hash. With no name, it is for a row of any kernel.
Hashes = dict[tuple[str, str], str]


def rewrite_hashes(study: Study, files: Files) -> None:
    """`study` is as it was, and `files` are what it is becoming."""
    lists = filter(Path.is_file, (Path(__file__).with_name("hashes.csv"), study.root / HASH_TABLE))
    pairs = re.findall(r"(\w+),(\w+)", "\n".join(map(read_text, lists)))
    listed: Hashes = {("", old): new for old, new in pairs}
    ours = load_kernels(bundled_study())

    def successor(kernel: Kernel) -> Kernel:
        if kernel.name not in ours or name_in(study, kernel.description_path) in files:
            return kernel
        is_the_same = ours[kernel.name].code_hash == listed.get(("", _as_typed(kernel)))
        return ours[kernel.name] if is_the_same else kernel

    old = load_kernels(study)
    new = {name: successor(kernel) for name, kernel in old.items()}
    as_it_was = listed | {(name, _as_typed(old[name])): old[name].code_hash for name in old}
    hashes = {("", _as_typed(k)): k.code_hash for k in load_probes(study).values()} | listed
    hashes |= {(name, _as_typed(old[name])): new[name].code_hash for name in old}
    tables = [name for name in files if Path(name).match("results/*/*.csv")]
    for tuning in [b"", *(files[name] for name in tables if name.endswith("/tuning.csv"))]:
        before, after = _tuned(old, tuning, as_it_was), _tuned(new, tuning, hashes)
        for was, now in ((before[name], after[name]) for name in before.keys() & after.keys()):
            if was.description.parameters == now.description.parameters:
                hashes[was.name, _as_typed(was)] = now.code_hash
    for name in tables:
        files[name] = _rewritten(files[name], hashes)


def _tuned(kernels: dict[str, Kernel], tuning: bytes, hashes: Hashes) -> dict[str, Kernel]:
    """A winner applies only once its row has the kernel's hash."""
    with tempfile.TemporaryDirectory() as folder:
        if tuning:
            Path(folder, "tuning.csv").write_bytes(_rewritten(tuning, hashes))
        return with_variants(tuned_for(Path(folder), kernels))


def _rewritten(table: bytes, hashes: Hashes) -> bytes:
    """Every other byte stays, however a spreadsheet has saved the table."""
    lines = table.decode("latin-1").split("\n")
    for number, line in enumerate(lines):
        cells = [*re.findall(r"\w+", line), ""]
        for old in re.findall(r"\b[0-9a-f]{16}\b", line):
            new = next((hashes[name, old] for name in cells if (name, old) in hashes), old)
            lines[number] = lines[number].replace(old, new)
    return "\n".join(lines).encode("latin-1")


def _as_typed(kernel: Kernel) -> str:
    launch = kernel.description.model_dump(include=KEYS, exclude_defaults=True)
    if kernel.description.configurations:
        launch["family"] = kernel.description.configurations
    launch |= {f"at {shape}": _as_typed(winner) for shape, winner in kernel.winners.items()}
    launch |= {f"or {each.name}": _as_typed(each) for each in kernel.offered}
    launcher = kernel.launcher_path and read_text(kernel.launcher_path)
    parts = json.dumps([kernel.sources, launch, launcher, NVRTC.options], sort_keys=True)
    return hashlib.sha256(parts.encode()).hexdigest()[:16]
