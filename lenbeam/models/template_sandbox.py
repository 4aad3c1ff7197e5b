"""Jinja's sandbox, with a limit on time, and with all that transformers offers a chat template."""

import json
import math
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

MOST_SECONDS = 1  # Of the thread's own time on a CPU. Real templates take about a millisecond.


def render(text: str, variables: Mapping[str, object]) -> str:
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation])
    sandbox.filters["tojson"] = _to_json
    tree = sandbox.parse(text)
    for loop in list(tree.find_all(nodes.For)):
        check = nodes.Call(nodes.EnvironmentAttribute("check_time"), [], [], None, None)
        loop.body.insert(0, nodes.ExprStmt(check))
    template = sandbox.from_string(tree, {"raise_exception": _raise, "strftime_now": _now})
    sandbox.deadline = time.thread_time() + MOST_SECONDS
    return template.render(variables)


class _Sandbox(ImmutableSandboxedEnvironment):
    """A template goes on only through loops, calls and huge powers, so each of those is checked."""

    intercepted_binops = frozenset(["**"])
    deadline = math.inf

    def check_time(self) -> None:
        if time.thread_time() > self.deadline:
            raise TimeoutError(f"it was still running after {MOST_SECONDS} s")

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.check_time()
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        math.pow(left, right)  # It raises at once if the power is huge.
        return super().call_binop(context, operator, left, right)


class _Generation(Extension):
    """{% generation %} marks the model's own words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter would escape it for HTML, and sort its keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _raise(message: str) -> NoReturn:
    raise ValueError(message)


def _now(format: str) -> str:
    return datetime.now().strftime(format)
