"""`make gpu`, as far as it can run without one."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "bench" / "gpu.py"
RUNNER = runpy.run_path(str(SCRIPT))


def test_the_dry_run_passes_every_check(tmp_path):
    report, quick = tmp_path / "gpu.md", os.environ | {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
    done = subprocess.run([sys.executable, SCRIPT, report, "--dry-run"], env=quick, capture_output=True)
    assert done.returncode == 0, report.read_text()
    for line in [*(f"- {name}: passed" for name in RUNNER["LIMITS"]), "off by", "nodes a second", "R² 0.9"]:
        assert line in report.read_text()
    assert sum(RUNNER["LIMITS"].values()) < 600


def test_a_crash_or_a_hang_hides_nothing(tmp_path):
    scripts = {"crash": "raise SystemExit(3)", "hang": "import time; time.sleep(60)", "last": "pass"}
    commands = {
        name: [sys.executable, "-uc", f"print('{name} began'); {rest}"] for name, rest in scripts.items()
    }
    assert not RUNNER["write_report"](tmp_path / "gpu.md", commands, {"crash": 30, "hang": 2, "last": 30})
    text = (tmp_path / "gpu.md").read_text()
    for line in [
        "crash: FAILED with exit code 3",
        "hang: FAILED to end in 2 s",
        "hang began",
        "last: passed",
    ]:
        assert line in text
