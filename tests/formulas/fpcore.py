"""Reads FPCore formulas without loops or tensors, and writes them as CUDA."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

Expression = Any  # a word, or a list of expressions

CONSTANTS = {"PI": math.pi, "E": math.e, "LN2": math.log(2), "SQRT2": math.sqrt(2), "PI_2": math.pi / 2}
ARITHMETIC = {"+", "-", "*", "/"}
RELATIONS = {"<", ">", "<=", ">=", "==", "!="}
FUNCTION_NAMES = (
    "sqrt cbrt fabs exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "erf erfc pow hypot atan2 fmin fmax fma copysign"
)
FUNCTIONS = set(FUNCTION_NAMES.split())
MOST_ARGUMENTS = 16
MOST_WORDS = 400


class Unsupported(Exception):
    pass


@dataclass
class Formula:
    name: str
    arguments: list[str]
    condition: Expression
    body: Expression


def parse(text: str) -> list[Expression]:
    stack: list[list[Expression]] = [[]]
    for word in re.findall(r'"(?:[^"\\]|\\.)*"|;.*|[][()]|[^][()\s;]+', text):
        if word in "([":
            stack.append([])
        elif word in ")]":
            done = stack.pop()
            stack[-1].append(done)
        elif not word.startswith(";"):
            stack[-1].append(word)
    return stack[0]


def number(word: Expression) -> float | None:
    if word in (["PI"], ["E"]):
        word = word[0]
    if not isinstance(word, str):
        return None
    try:
        return CONSTANTS[word] if word in CONSTANTS else float(Fraction(word))
    except (ValueError, OverflowError):
        return None


def words_in(expression: Expression) -> int:
    return 1 if isinstance(expression, str) else sum(map(words_in, expression))


def to_cuda(expression: Expression, names: dict[str, str], lets: list[str]) -> str:
    """Appends to `lets` the declarations that the result needs. The type is called T."""
    if isinstance(expression, str) and expression in names:
        return names[expression]
    if expression in ("TRUE", "FALSE"):
        return str(expression).lower()
    if (value := number(expression)) is not None:
        return f"T({value.hex()})"
    if isinstance(expression, str) or not expression or not isinstance(expression[0], str):
        raise Unsupported(expression)
    head, *rest = expression
    if head in ("let", "let*"):
        inner = dict(names)
        for name, bound in rest[0]:
            text = to_cuda(bound, inner if head == "let*" else names, lets)
            inner[name] = f"t{len(lets)}"
            lets.append(f"auto {inner[name]} = {text};")
        return to_cuda(rest[1], inner, lets)
    parts = [to_cuda(each, names, lets) for each in rest]
    if head == "if":
        return f"({parts[0]} ? {parts[1]} : {parts[2]})"
    if head in ("-", "not") and len(parts) == 1:
        return f"({'-' if head == '-' else '!'}{parts[0]})"
    if head in ARITHMETIC and len(parts) > 1 or head in ("and", "or"):
        return "(" + f" {head} ".join(parts) + ")"
    if head in RELATIONS:
        return "(" + " && ".join(f"{a} {head} {b}" for a, b in zip(parts, parts[1:], strict=False)) + ")"
    if head in FUNCTIONS:
        return f"{head}({', '.join(parts)})"
    raise Unsupported(head)


def statement(formula: Formula) -> str:
    """One line that reads `in` and stores to `out`."""
    names = {name: f"in[{i}]" for i, name in enumerate(formula.arguments)}
    lets: list[str] = []
    result = to_cuda(formula.body, names, lets)
    return " ".join([*lets, f"*out = {result};"])


def formula_of(core: list[Expression], file: Path) -> Formula:
    arguments, *rest = core[2:] if isinstance(core[1], str) else core[1:]
    properties = dict(zip(rest[:-1:2], rest[1:-1:2], strict=False))
    if not 0 < len(arguments) <= MOST_ARGUMENTS or not all(isinstance(each, str) for each in arguments):
        raise Unsupported(arguments)
    formula = Formula(
        f"{file.stem}: {properties.get(':name', '')}", arguments, properties.get(":pre", "TRUE"), rest[-1]
    )
    if words_in(formula.body) > MOST_WORDS:
        raise Unsupported(formula.name)
    statement(formula)
    to_cuda(formula.condition, {name: name for name in arguments}, [])
    return formula


def read_formulas(folders: list[Path]) -> Iterator[Formula]:
    """Those that can be written as CUDA, each body once."""
    seen = set()
    for file in [
        file for folder in folders for file in (sorted(folder.rglob("*.fpcore")) if folder.is_dir() else [folder])
    ]:
        for core in parse(file.read_text()):
            try:
                formula = formula_of(core, file)
            except (Unsupported, TypeError):
                continue
            if statement(formula) not in seen:
                seen.add(statement(formula))
                yield formula
