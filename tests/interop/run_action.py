"""Runs the steps of a composite action as GitHub would, with a folder in place of each of its services.

Usage: run_action.py ACTION_FOLDER SERVICES_FOLDER CONTEXT_JSON

It knows only the expressions and the other actions that action.yml uses, and fails on any other.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

folder, services = Path(sys.argv[1]), Path(sys.argv[2])
action = yaml.safe_load((folder / "action.yml").read_text())
context = {f"inputs.{name}": about["default"] for name, about in action["inputs"].items() if "default" in about}
context.update(json.loads(sys.argv[3]))


def value(name):
    if name.startswith("inputs."):
        return context[name]
    assert re.fullmatch(r"(steps|github)\.[\w.-]+", name), name
    return context.get(name, "")


def expand(values):
    return {key: re.sub(r"\$\{\{ (.*?) \}\}", lambda it: value(it[1]), str(text)) for key, text in values.items()}


def holds(condition):
    def compare(text):
        name, operator, literal = re.fullmatch(r"(\S+) ([=!]=) '(.*)'", text).groups()
        return (value(name) == literal) == (operator == "==")

    return any(all(map(compare, part.split(" && "))) for part in condition.split(" || "))


def use(name, given):
    cache = services / "cache"
    if name == "actions/cache/save":
        shutil.copytree(given["path"], cache / given["key"], symlinks=True)
    elif name == "actions/cache/restore":
        saved = sorted(cache.glob(given["restore-keys"] + "*" if "restore-keys" in given else given["key"]))
        if saved:
            shutil.copytree(saved[-1], given["path"], symlinks=True)
            return {"cache-hit": str(saved[-1].name == given["key"]).lower()}
    elif name == "actions/upload-artifact":
        shutil.copytree(given["path"], services / given["name"], dirs_exist_ok=True)
    else:
        assert name == "github/codeql-action/upload-sarif", name
        shutil.copy(given["sarif_file"], services / "uploaded.sarif")
    return {}


def run(step, temporary):
    assert "${{" not in step["run"], "an expression in a script is read as code"
    files = {name: temporary / name for name in ["GITHUB_OUTPUT", "GITHUB_PATH"]}
    for file in files.values():
        file.write_text("")
    env = {**os.environ, **files, **expand(step.get("env", {})), "GITHUB_ACTION_PATH": folder, "RUNNER_TEMP": temporary}
    status = subprocess.run([step["shell"], "-eo", "pipefail", "-c", step["run"]], env=env).returncode
    if status != 0:
        sys.exit(status)
    os.environ["PATH"] = os.pathsep.join([*files["GITHUB_PATH"].read_text().splitlines(), os.environ["PATH"]])
    return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())


with tempfile.TemporaryDirectory(dir=services) as temporary:
    for step in action["runs"]["steps"]:
        if "if" not in step or holds(step["if"]):
            uses = step.get("uses", "").split("@")[0]
            outputs = use(uses, expand(step["with"])) if uses else run(step, Path(temporary))
            context.update({f"steps.{step.get('id')}.outputs.{name}": text for name, text in outputs.items()})
