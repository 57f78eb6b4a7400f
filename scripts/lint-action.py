"""Runs actionlint on the example workflow and on the steps of action.yml.

Usage: lint-action.py ACTIONLINT

actionlint reads only workflows. So the example gets the action as a local one, which has its inputs checked, and
the action's steps become the job of a workflow that has the same inputs.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent


def as_workflow(action):
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {
        "runs-on": "ubuntu-24.04",
        "outputs": {name: output["value"] for name, output in action["outputs"].items()},
        "steps": action["runs"]["steps"],
    }
    return {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}


def main():
    actionlint = shutil.which(sys.argv[1]) or sys.exit(f"{sys.argv[1]} is missing; run scripts/setup.sh lint")
    with tempfile.TemporaryDirectory() as folder:
        workflows = Path(folder, ".github/workflows")
        workflows.mkdir(parents=True)
        Path(folder, ".git").mkdir()
        action = yaml.safe_load(Path(shutil.copy(ROOT / "action.yml", folder)).read_text())
        (workflows / "action.yml").write_text(yaml.safe_dump(as_workflow(action), sort_keys=False))
        example = (ROOT / "examples/fuzz-pull-request.yml").read_text()
        (workflows / "example.yml").write_text(re.sub(r"uses: \S+/asiago@\S+", "uses: ./", example))
        return subprocess.run([Path(actionlint).resolve()], cwd=folder).returncode


sys.exit(main())
