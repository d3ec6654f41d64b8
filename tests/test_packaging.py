"""What a wheel must hold. An editable install would hide these faults."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
BUILD = SETTINGS["tool"]["setuptools"]
MODULES = {
    path: ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
    for package, folder in BUILD["package-dir"].items()
    for path in (ROOT / folder).rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_folder_of_modules_is_a_listed_package():
    assert set(MODULES.values()) == set(BUILD["packages"])
    assert all(path.with_name("__init__.py") in MODULES for path in MODULES)
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(BUILD["package-dir"].values())


def test_the_dependencies_are_the_libraries_that_are_imported():
    project = SETTINGS["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["control"]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in requirements}
    assert {name for path in MODULES for name in imported(path)} - sys.stdlib_module_names == declared
