"""Kernel source as LLVM IR.

The source gives every value its type, so one walk over it is enough. Numba's own front end, which infers types, would
take ten times as long as the rest of a compilation. Its rules hold: integers widen to 64 bits under an operator.
"""

import ast
import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir

from ...language.dtypes import is_floating
from .intrinsics import Intrinsics, Value, common_dtype, llvm_type
from .operations import BOOL, TYPES

_CONSTANTS = {"inf": math.inf, "WHOLE_WARP": 0xFFFFFFFF}
_REGISTERS = {"threadIdx": "tid", "blockIdx": "ctaid", "gridDim": "nctaid"}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
# The instruction of each operator, by the kinds of dtype that have it.
_INSTRUCTIONS: dict[type, dict[str, str]] = {
    **{ast.Add: {"iu": "add"}, ast.Sub: {"iu": "sub"}, ast.Mult: {"iu": "mul"}, ast.Div: {"f": "fdiv"}},
    **{ast.BitAnd: {"biu": "and_"}, ast.BitOr: {"biu": "or_"}, ast.BitXor: {"biu": "xor"}},
    **{ast.LShift: {"iu": "shl"}, ast.RShift: {"i": "ashr", "u": "lshr"}},
}


def translate(source: str, capability: tuple[int, int]) -> tuple[Any, int]:
    """Return a source's `kernel` as a function in a module of its own, and its limit of registers or 0."""
    statements = ast.parse(source).body
    functions = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    limits = [ast.literal_eval(node.value) for node in statements if isinstance(node, ast.Assign)]
    parameters = {each.arg: TYPES[ast.unparse(each.annotation or each)] for each in functions["kernel"].args.args}
    kernel = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), map(llvm_type, parameters.values())), "kernel")
    translator = _Translator(kernel, functions, capability)
    translator.call(functions["kernel"], *map(Value, kernel.args, parameters.values()))
    translator.builder.ret_void()
    return kernel, max(limits, default=0)


def _literal(number: float) -> Value:
    dtype = np.asarray(number).dtype
    return Value(llvm_type(dtype)(number), dtype)


class _Translator:
    def __init__(self, kernel: Any, functions: dict[str, ast.FunctionDef], capability: tuple[int, int]) -> None:
        # Each variable has a cell in the first block, which LLVM turns into registers.
        self.cells, self.builder = (ir.IRBuilder(kernel.append_basic_block()) for _ in range(2))
        self.cells.position_before(self.cells.branch(self.builder.block))
        self.functions, self.intrinsics = functions, Intrinsics(self.builder, capability)
        self.variables: dict[str, Any] = {}

    def call(self, function: ast.FunctionDef, *arguments: Value) -> Any:
        """Write a function's body in place. It may return only at its end."""
        caller, self.variables = self.variables, {}
        for parameter, value in zip(function.args.args, arguments, strict=True):
            self._assign(ast.Name(parameter.arg), value)
        result = [self._statement(statement) for statement in function.body][-1]
        self.variables = caller
        return result

    def _statement(self, statement: ast.stmt) -> Any:
        builder = self.builder
        match statement:
            case ast.Assign(targets=[target], value=value):
                return self._assign(target, self._value(value))
            case ast.Return(value=ast.expr() as value) | ast.Expr(value=value):
                return self._value(value)
            case ast.If(test=test, body=body, orelse=[]) | ast.While(test=test, body=body, orelse=[]):
                start, inside, after = (builder.append_basic_block() for _ in range(3))
                builder.branch(start)
                builder.position_at_end(start)
                builder.cbranch(self._value(test).llvm, inside, after)
                builder.position_at_end(inside)
                for each in body:
                    self._statement(each)
                builder.branch(start if isinstance(statement, ast.While) else after)
                return builder.position_at_end(after)
        raise SyntaxError(f"kernel source cannot have the statement {ast.unparse(statement)}")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Tuple(elts=targets):
                for each, element in zip(targets, value, strict=True):
                    self._assign(each, element)
            case ast.Subscript(value=array, slice=index):
                common_dtype(base := self._value(array), value)
                self.builder.store(value.llvm, self.intrinsics.place(base, self._value(index)))
            case ast.Name(id=name):
                self.variables[name] = self._stored(value, self.variables.get(name))

    def _stored(self, value: Any, cell: Any) -> Any:
        """Write a value or a tuple to its cells, which are new if there are none yet."""
        if not isinstance(value, Value):
            return tuple(map(self._stored, value, cell or [None] * len(value)))
        cell = cell or Value(self.cells.alloca(value.llvm.type), value.dtype)
        common_dtype(cell, value)
        self.builder.store(value.llvm, cell.llvm)
        return cell

    def _loaded(self, cell: Any) -> Any:
        return (
            Value(self.builder.load(cell.llvm), cell.dtype) if isinstance(cell, Value) else (*map(self._loaded, cell),)
        )

    def _named(self, name: str) -> Any:
        if name in self.variables:
            return self._loaded(self.variables[name])
        if name in self.functions:
            return functools.partial(self.call, self.functions[name])
        if name in _CONSTANTS:
            return _literal(_CONSTANTS[name])
        return self._least if name == "min" else TYPES[name] if name in TYPES else getattr(self.intrinsics, name)

    def _value(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="cuda"), attr=name):
                return self._named(name)
            case ast.Call(func=function, args=arguments):
                callee, values = self._value(function), list(map(self._value, arguments))
                return self._converted(values[0], callee) if isinstance(callee, np.dtype) else callee(*values)
            case ast.Constant(value=int() | float() as value):
                return _literal(value)
            case ast.Attribute(value=ast.Name(id="libdevice"), attr=name):
                return self.intrinsics.libdevice(name)
            case ast.Attribute(value=ast.Attribute(attr=register), attr=axis):
                return self.intrinsics.register(f"{_REGISTERS[register]}.{axis}")
            case ast.BinOp(left=left, op=op, right=right) | ast.Compare(left=left, ops=[op], comparators=[right]):
                return self._operated(op, self._value(left), self._value(right))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                x = self._widened(self._value(operand))
                minus = self.builder.fsub if is_floating(x.dtype) else self.builder.sub
                return Value(minus(x.llvm.type(-0.0 if is_floating(x.dtype) else 0), x.llvm), x.dtype)
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
                x = self._widened(self._value(operand))
                return Value(self.builder.not_(x.llvm), x.dtype)
            case ast.BoolOp(op=ast.And(), values=operands):
                return functools.reduce(functools.partial(self._operated, ast.BitAnd()), map(self._value, operands))
            case ast.Subscript(value=ast.Name(id=name), slice=index):
                if not isinstance(self.variables[name], Value):
                    return self._loaded(self.variables[name][ast.literal_eval(index)])
                base = self._named(name)
                return Value(self.builder.load(self.intrinsics.place(base, self._value(index))), base.dtype)
            case ast.Tuple(elts=elements):
                return tuple(map(self._value, elements))
        raise SyntaxError(f"kernel source cannot have the expression {ast.unparse(expression)}")

    def _widened(self, x: Value) -> Value:
        return self._converted(x, np.dtype(f"{x.dtype.kind}8")) if x.dtype.kind in "iu" else x

    def _operated(self, operator: ast.AST, x: Value, y: Value) -> Value:
        builder, x, y = self.builder, self._widened(x), self._widened(y)
        kind = common_dtype(x, y).kind
        if sign := _COMPARISONS.get(type(operator)):  # type: ignore[arg-type]
            of_floats = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
            compare = {"f": of_floats, "i": builder.icmp_signed}.get(kind, builder.icmp_unsigned)
            return Value(compare(sign, x.llvm, y.llvm), BOOL)
        (name,) = (name for kinds, name in _INSTRUCTIONS[type(operator)].items() if kind in kinds)
        return Value(getattr(builder, name)(x.llvm, y.llvm), x.dtype)

    def _least(self, x: Value, y: Value) -> Value:
        return self.intrinsics.select(self._operated(ast.Lt(), x, y), self._widened(x), self._widened(y))

    def _converted(self, x: Value, dtype: np.dtype) -> Value:
        is_longer, is_signed = x.dtype == BOOL or dtype.itemsize > x.dtype.itemsize, x.dtype.kind == "i"
        if is_floating(x.dtype):
            name = {"f": "fpext" if is_longer else "fptrunc", "i": "fptosi", "u": "fptoui"}[dtype.kind]
        elif is_floating(dtype):
            name = "sitofp" if is_signed else "uitofp"
        else:
            name = "trunc" if not is_longer else "sext" if is_signed else "zext"
        return Value(getattr(self.builder, name)(x.llvm, llvm_type(dtype)), dtype)  # Of one type, it adds nothing.
