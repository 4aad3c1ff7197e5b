"""The public interface holds all that was released, and nothing that is not on record.

tests/fixtures/interface.txt has a line for each name, argument and flag.
A released line never leaves it.
"""

import ast
import enum
import importlib
import inspect
from pathlib import Path

import lenbeam
from lenbeam import _native
from lenbeam.cli import lenbeam as command
from tests.support.paths import FIXTURES

MODULES = ["lenbeam", "lenbeam.length", "lenbeam.compat.ctranslate2"]
MODULES += ["lenbeam.compat.ctranslate2.models"]


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self" and not each.name.startswith("_"):
            where = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"{name}({each.name}{default}{where})"


def attributes(kind):
    """With those that a drop-in replacement inherits."""
    bases = [base for base in kind.__mro__[1:] if base.__module__.startswith("lenbeam.compat")]
    return {key: member for each in [*bases, kind] for key, member in vars(each).items()}


def members(name, value):
    yield name
    if inspect.isfunction(value):
        yield from parameters(name, value)
    elif isinstance(value, enum.EnumType):
        yield from (f"{name}.{each.name}={each.value}" for each in value)
    elif inspect.isclass(value):
        if inspect.isfunction(value.__init__):
            yield from parameters(name, value)
        # A policy's methods are for the search.
        for key, member in {} if name.startswith("lenbeam.length") else attributes(value).items():
            if not key.startswith("_") or key in ("__enter__", "__exit__"):
                yield from members(f"{name}.{key}", member)


def interface():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield from members(f"{module.__name__}.{name}", getattr(module, name))
    yield from flags("lenbeam", command)


def flags(name, group):
    for word, subcommand in getattr(group, "commands", {}).items():
        yield from (f"{name} {word} {flag}" for each in subcommand.params for flag in each.opts)
        yield from flags(f"{name} {word}", subcommand)


def test_the_interface_is_the_recorded_one():
    recorded = (FIXTURES / "interface.txt").read_text().splitlines()
    assert sorted(set(interface())) == recorded
    assert lenbeam.__version__
    assert importlib.import_module("lenbeam.length.operator").conv_pool


def test_the_stub_names_what_the_compiled_module_has():
    def declared(body):
        for node in body:
            target = getattr(node, "target", None) or next(iter(getattr(node, "targets", ())), None)
            if not (name := getattr(node, "name", getattr(target, "id", "_"))).startswith("_"):
                yield name
                if isinstance(node, ast.ClassDef):
                    yield from (f"{name}.{member}" for member in declared(node.body))

    def compiled(owner):
        for name, value in vars(owner).items():
            if not name.startswith("_"):
                yield name
                if isinstance(value, enum.EnumType):
                    yield from (f"{name}.{each.name}" for each in value)
                elif inspect.isclass(value):
                    yield from (f"{name}.{member}" for member in compiled(value))

    stub = ast.parse(Path(lenbeam.__file__).with_name("_native.pyi").read_text())
    assert sorted(declared(stub.body)) == sorted(compiled(_native))
