"""A formula's true value, from MPFR."""

from __future__ import annotations

import ctypes
import ctypes.util
import operator
import struct
from functools import reduce
from typing import Any

from fpcore import RELATIONS, Expression, number

BITS = 1024
NEAREST = 0
MPFR = ctypes.CDLL(ctypes.util.find_library("mpfr"))
MPFR.mpfr_get_d.restype = ctypes.c_double
NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "fabs": "abs", "fmin": "min", "fmax": "max"}
TESTS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}


class Real(ctypes.Structure):
    _fields_ = [
        ("bits", ctypes.c_long),
        ("sign", ctypes.c_int),
        ("exponent", ctypes.c_long),
        ("limbs", ctypes.c_void_p),
    ]

    def __init__(self, value: float = 0) -> None:
        MPFR.mpfr_init2(ctypes.byref(self), ctypes.c_long(BITS))
        MPFR.mpfr_set_d(ctypes.byref(self), ctypes.c_double(value), NEAREST)

    def __del__(self, clear: Any = MPFR.mpfr_clear, byref: Any = ctypes.byref) -> None:
        clear(byref(self))

    def __float__(self) -> float:
        return float(MPFR.mpfr_get_d(ctypes.byref(self), NEAREST))


def apply(function: str, *operands: Real) -> Real:
    result = Real()
    getattr(MPFR, f"mpfr_{NAMES.get(function, function)}")(*map(ctypes.byref, (result, *operands)), NEAREST)
    return result


def rounded(value: float, kind: str) -> float:
    return value if kind == "double" else float(struct.unpack("f", struct.pack("f", max(-3e38, min(value, 3e38))))[0])


def evaluate(expression: Expression, names: dict[str, Any], kind: str) -> Any:
    """A Real or a truth value. Literals are rounded to the kernel's type, as its code has them."""
    if isinstance(expression, str) and expression in names:
        return names[expression]
    if expression in ("TRUE", "FALSE"):
        return expression == "TRUE"
    if (value := number(expression)) is not None:
        return Real(rounded(value, kind))
    head, *rest = expression
    if head in ("let", "let*"):
        inner = dict(names)
        for name, bound in rest[0]:
            inner[name] = evaluate(bound, inner if head == "let*" else names, kind)
        return evaluate(rest[1], inner, kind)
    if head == "if":
        return evaluate(rest[1] if evaluate(rest[0], names, kind) else rest[2], names, kind)
    parts = [evaluate(each, names, kind) for each in rest]
    if head in ("and", "or", "not"):
        return all(parts) if head == "and" else any(parts) == (head == "or")
    if head in RELATIONS:
        return all(TESTS[head](float(apply("-", a, b)), 0) for a, b in zip(parts, parts[1:], strict=False))
    if head in "+-*/":
        return apply("neg", *parts) if len(parts) == 1 else reduce(lambda a, b: apply(head, a, b), parts)
    return apply(head, *parts)
