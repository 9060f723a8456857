"""Imports point one way, in the order of the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_each_package_imports_only_those_above_it():
    table = (ROOT / "docs/architecture.md").read_text().split("## Packages")[1].split("##")[0]
    order = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))
    upward = []
    for path in (ROOT / "tabdoor_ray").rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for node in ast.walk(ast.parse(path.read_bytes())):
            module = node.module if isinstance(node, ast.ImportFrom) else ""
            if module.startswith("tabdoor_ray.") and not own.startswith("__"):
                upward += [(path, module)] * (order.index(module.split(".")[1]) > order.index(own))
    assert len(order) > 10 and not upward
