"""Prints the public names of the Python helper in a folder, with their parameters, as JSON.

It reads the source, so that it needs none of the helper's dependencies.
"""

import ast
import json
import sys
from pathlib import Path

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_public(name):
    return not name.startswith("_") or name.endswith("__")


def describe(node):
    if isinstance(node, ast.ClassDef):
        members = {part.name: describe(part) for part in node.body if isinstance(part, FUNCTIONS)}
        for part in ast.walk(node):
            if isinstance(part, ast.AnnAssign) and part in node.body:
                members[part.target.id] = {}
            elif isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store) and ast.unparse(part.value) == "self":
                members.setdefault(part.attr, {})
        return {name: member for name, member in members.items() if is_public(name)}
    args = node.args
    positional = [arg.arg for arg in args.posonlyargs + args.args]
    required = positional[: len(positional) - len(args.defaults)]
    required += [arg.arg for arg, default in zip(args.kwonlyargs, args.kw_defaults) if default is None]
    return {
        "async": isinstance(node, ast.AsyncFunctionDef),
        "positions": {name: place for place, name in enumerate(positional)},
        "keywords": sorted(arg.arg for arg in args.args + args.kwonlyargs),
        # As text, so that one more is a difference.
        "required": " ".join(required),
    }


def names_in(file):
    """What a module defines, or imports from its own package."""
    names = {}
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, (ast.ClassDef, *FUNCTIONS)):
            names[node.name] = describe(node)
        elif isinstance(node, ast.ImportFrom) and node.level == 1 and file.name == "__init__.py":
            theirs = names_in(file.with_name(f"{node.module}.py"))
            names |= {alias.asname or alias.name: theirs.get(alias.name, {}) for alias in node.names}
    return {name: described for name, described in names.items() if is_public(name)}


print(json.dumps({file.stem: names_in(file) for file in Path(sys.argv[1]).glob("*.py") if is_public(file.stem)}))
