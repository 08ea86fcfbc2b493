"""All that a first hour on a GPU should run, unattended, into one report.

    python bench/gpu.py REPORT.md [--dry-run] [--only CHECK ...]

Each check of `gpu_checks.py` has a process and a time limit of its own, so that a crash or a hang costs
only the rest of that check. A dry run takes the same steps on a CPU, with tiny tables.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMITS = {"machine": 20, "agreement": 110, "throughput": 120, "sweep": 110, "fits": 160, "workers": 50}
"""Seconds for each check: under ten minutes in all."""


def run(command, limit):
    """How the command ended, and all that it printed until then."""
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True)
        try:
            verdict = f"FAILED with exit code {child.returncode}" if child.wait(limit) else "passed"
        except subprocess.TimeoutExpired:
            verdict = f"FAILED to end in {limit} s"
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)  # with its workers
                child.wait()
        output.seek(0)
        return verdict, output.read()


def write_report(path, commands, limits):
    """Whether every check passed. The file is whole after each one."""
    verdicts, sections = [], []
    for name, command in commands.items():
        started = time.monotonic()
        verdict, output = run(command, limits[name])
        verdicts.append(f"- {name}: {verdict}, after {time.monotonic() - started:.0f} s")
        sections.append(f"## {name}\n\n```\n{output}```\n")
        print(verdicts[-1], flush=True)
        path.write_text("\n".join(["# jaxgp on a GPU\n", *verdicts, "", *sections]))
    return not any("FAILED" in verdict for verdict in verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--only", nargs="+", choices=LIMITS, default=list(LIMITS), metavar="CHECK")
    options = parser.parse_args()
    options.report.parent.mkdir(parents=True, exist_ok=True)
    start = [sys.executable, "-u", Path(__file__).with_name("gpu_checks.py")]
    commands = {name: [*start, name, "cpu" if options.dry_run else "gpu"] for name in options.only}
    has_passed = write_report(options.report, commands, LIMITS)
    print(f"The report is in {options.report}")
    sys.exit(not has_passed)
