"""Times blockid beside its peers, checks that the answers agree, and rewrites the table in docs/benchmarks.md.

Each peer is installed on first use into an environment of its own, under ~/.cache/blockid-benchmarks.
The docs are rewritten only by a run of every case with every peer. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import numpy as np
from speed import CASES, SECTIONS, table
from speed.case import ALONGSIDE, PEERS

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "blockid-benchmarks"
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu", "MPLBACKEND": "Agg"}
TIME_LIMIT, PEER_TIME_LIMIT = 300, 60
"""Seconds for one contender."""


@cache
def interpreter(package):
    """The Python of a peer's environment, or None if the peer does not install."""
    folder = ENVIRONMENTS / package
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        print(f"Installing {package} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", package, *ALONGSIDE.get(package, [])]).returncode:
            return None
        (folder / "installed").touch()
    return python


def version(package):
    if interpreter(package) is None:
        return "(does not install)"
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([interpreter(package), "-c", code], text=True).strip()


def measure(case, contender, folder):
    """The worker's result, or in words why there is none."""
    python = interpreter(PEERS[contender]) if contender in PEERS else sys.executable
    if python is None:
        return "does not install"
    limit = PEER_TIME_LIMIT if contender in PEERS else TIME_LIMIT
    command = [python, "-m", "speed.worker", case.name, contender, folder]
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    # Without cached bytecode, an import would be timed with the compilation of its source.
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    try:
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return f"stopped after {limit} s"
    if run.returncode:
        print(f"{case.name}, {contender}:", *run.stderr.splitlines()[-8:], sep="\n    ", file=sys.stderr)
        return "does not run"
    return dict(np.load(Path(folder) / "result.npz"))


def rows_of(case, peers):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "data.npz", **case.data())
        results = {name: measure(case, name, folder) for name in case.contenders if peers or name not in PEERS}
    rows = table.rows(case, results)
    print(table.plain(rows), flush=True)
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}")
    parser.add_argument("cases", nargs="*", help="names or patterns such as 'simulate*'; all by default")
    parser.add_argument("--no-peers", action="store_true", help="only blockid and the hand-written baselines")
    options = parser.parse_args()
    for pattern in options.cases:
        if not any(fnmatch(name, pattern) for name in CASES):
            parser.error(f"there is no case {pattern!r}. Choose from: {', '.join(CASES)}")
    chosen = [name for name in CASES if any(fnmatch(name, pattern) for pattern in options.cases or ["*"])]
    print(table.plain([table.HEADINGS]))
    rows = {name: rows_of(CASES[name], not options.no_peers) for name in chosen}
    if not options.cases and not options.no_peers:
        sections = {title: [row for case in cases for row in rows[case.name]] for title, cases in SECTIONS.items()}
        versions = {package: version(package) for package in PEERS.values()}
        table.rewrite(HERE.parent / "docs" / "benchmarks.md", sections, versions)


if __name__ == "__main__":
    main()
