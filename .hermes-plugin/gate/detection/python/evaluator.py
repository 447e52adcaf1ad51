"""Evaluates Python code statically, computing only the values that paths are built from."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..change_set import ChangeSet
from ..source_paths import UNKNOWN, split_words
from .parser import parse_python, shorten_code
from .stdlib_calls import CallEvaluator, ExternalName, PathValue, get_attribute, to_text

MAX_ITERATIONS = 32
MAX_DEPTH = 8
Function = ast.FunctionDef | ast.AsyncFunctionDef

WRITE_KEYWORDS = split_words(
    "write open patch terminal subprocess system shutil copy move unlink rename replace touch inplace"
)


def evaluate_python(
    changes: ChangeSet,
    code: str,
    cwd: str,
    argv: list[str],
    evaluate_shell: Callable[[str, str, list[str]], None],
) -> None:
    """Record in `changes` the writes of `code`, run in `cwd` with `argv`."""
    code = shorten_code(code)
    if not any(keyword in code for keyword in WRITE_KEYWORDS):
        return
    changes.consume_steps(len(code) // 24)
    _PythonEvaluator(CallEvaluator(changes, cwd, argv, evaluate_shell)).evaluate_block(parse_python(code))


@dataclass
class _PythonEvaluator:
    """Values are strings (which may contain UNKNOWN), numbers, lists, dicts, external names and functions."""

    calls: CallEvaluator
    depth: int = 0
    result: Any = UNKNOWN

    def __post_init__(self) -> None:
        self.names: dict[str, Any] = {"__file__": UNKNOWN}

    def evaluate_block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.evaluate_statement(statement)

    def evaluate_statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.evaluate_expression(value)
            case ast.Assign(targets, value):
                result = self.evaluate_expression(value)
                for target in targets:
                    self.bind_target(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.bind_target(target, self.evaluate_expression(value))
            case ast.AugAssign(target, operator, value):
                self.bind_target(target, self.evaluate_expression(ast.BinOp(target, operator, value)))
            case ast.Import(aliases):
                self.names.update(
                    {alias.asname: ExternalName(alias.name) for alias in aliases if alias.asname}
                )
            case ast.ImportFrom(module, aliases):
                self.names.update({a.asname or a.name: ExternalName(f"{module}.{a.name}") for a in aliases})
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.names[name] = node
            case ast.Return(ast.expr() as value):
                self.result = self.evaluate_expression(value)
            case ast.With(items, body):
                for item in items:
                    self.bind_target(item.optional_vars, self.evaluate_expression(item.context_expr))
                self.evaluate_block(body)
            case ast.For(target, iterable, body):
                for item in self.list_items(iterable):
                    self.bind_target(target, item)
                    self.evaluate_block(body)
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                self.evaluate_branch(test, body, orelse)
            case ast.Try(body, _, orelse, finalbody):
                self.evaluate_block([*body, *orelse, *finalbody])

    def evaluate_branch(self, test: ast.expr, body: list[ast.stmt], orelse: list[ast.stmt]) -> None:
        condition = self.evaluate_expression(test)
        if condition is not False:
            self.evaluate_block(body)
        if condition is not True:
            self.evaluate_block(orelse)

    def bind_target(self, target: ast.expr | None, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                has_same_length = isinstance(value, list) and len(value) == len(parts)
                for part, item in zip(
                    parts, value if has_same_length else [UNKNOWN] * len(parts), strict=True
                ):
                    self.bind_target(part, item)
            case ast.Subscript(ast.Name(name), key) if isinstance(self.names.get(name), dict):
                self.names[name][to_text(self.evaluate_expression(key))] = value

    def list_items(self, node: ast.expr) -> list[Any]:
        value = self.evaluate_expression(node)
        return list(value)[:MAX_ITERATIONS] if isinstance(value, list | dict) and value else [UNKNOWN]

    def evaluate_expression(self, node: ast.expr) -> Any:
        self.calls.changes.consume_steps()
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.names.get(name, ExternalName(name))
            case ast.Call():
                return self.evaluate_call(node)
            case ast.Attribute(owner, name):
                return get_attribute(self.evaluate_expression(owner), name)
            case ast.JoinedStr(values):
                return self.join_text([to_text(self.evaluate_expression(part)) for part in values])
            case ast.FormattedValue(value):
                return self.evaluate_expression(value)
            case ast.BinOp(left, operator, right):
                return self.evaluate_operation(
                    self.evaluate_expression(left), operator, self.evaluate_expression(right)
                )
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self.evaluate_expression(item) for item in items]
            case ast.Dict(keys, values):
                return {
                    to_text(self.evaluate_expression(k)): self.evaluate_expression(v)
                    for k, v in zip(keys, values, strict=True)
                    if k
                }
            case ast.Subscript(owner, key):
                return self.get_element(self.evaluate_expression(owner), self.evaluate_expression(key))
            case ast.UnaryOp(ast.Not(), operand):
                value = self.evaluate_expression(operand)
                return not value if isinstance(value, bool) else UNKNOWN
            case ast.ListComp(element, [loop, *_]) | ast.GeneratorExp(element, [loop, *_]):
                return [self.evaluate_iteration(loop, item, element) for item in self.list_items(loop.iter)]
            case ast.NamedExpr(target, value):
                self.names[target.id] = self.evaluate_expression(value)
                return self.names[target.id]
            case ast.Lambda():
                return UNKNOWN
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.evaluate_expression(child)
        return UNKNOWN

    def evaluate_iteration(self, loop: ast.comprehension, item: Any, element: ast.expr) -> Any:
        self.bind_target(loop.target, item)
        return self.evaluate_expression(element)

    def join_text(self, parts: list[str]) -> str:
        self.calls.changes.consume_steps(sum(map(len, parts)) // 4096)
        return "".join(parts)

    def evaluate_operation(self, left: Any, operator: ast.operator, right: Any) -> Any:
        if isinstance(operator, ast.Add):
            if isinstance(left, list) and isinstance(right, list):
                return (left + right)[: MAX_ITERATIONS * 4]
            return self.join_text([to_text(left), to_text(right)])
        if isinstance(operator, ast.Div) and isinstance(right, str):
            return PathValue.from_parts(left, right)
        if isinstance(operator, ast.Mod) and isinstance(left, str):
            return self.join_text([to_text(right) if part == "%s" else part for part in left.partition("%s")])
        return UNKNOWN

    def get_element(self, owner: Any, key: Any) -> Any:
        owner = self.calls.argv if owner == ExternalName("sys.argv") else owner
        if isinstance(owner, dict):
            return owner.get(to_text(key), UNKNOWN)
        return (
            owner[key] if isinstance(owner, list) and isinstance(key, int) and key < len(owner) else UNKNOWN
        )

    def evaluate_call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute):
            function, method = self.evaluate_expression(node.func.value), node.func.attr
        else:
            function, method = self.evaluate_expression(node.func), ""
        args = [self.evaluate_expression(arg) for arg in node.args]
        keywords = {keyword.arg or "": self.evaluate_expression(keyword.value) for keyword in node.keywords}
        if isinstance(function, Function) and not method:
            return self.evaluate_function(function, args, keywords)
        return self.calls.evaluate_call(function, method, args, keywords)

    def evaluate_function(self, function: Function, args: list[Any], keywords: dict[str, Any]) -> Any:
        callee = _PythonEvaluator(self.calls, self.depth + 1)
        if callee.depth <= MAX_DEPTH:
            parameters = [parameter.arg for parameter in function.args.args]
            defaults = zip(
                reversed(parameters),
                map(self.evaluate_expression, reversed(function.args.defaults)),
                strict=False,
            )
            callee.names = self.names | dict.fromkeys(parameters, UNKNOWN) | dict(defaults)
            callee.names |= dict(zip(parameters, args, strict=False)) | keywords
            callee.evaluate_block(function.body)
        return callee.result
