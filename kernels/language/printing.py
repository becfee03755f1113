"""Kernel descriptions as loops that a person can read."""

from collections.abc import Iterable, Sequence

from .kernel import REDUCTIONS, Index, Kernel, Routine, from_bits

_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "floor_div": "//", "floor_mod": "%", "pow": "**"},
    **{"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "and": "&", "or": "|", "xor": "^"},
    **{"shift_left": "<<", "shift_right": ">>"},
}


def format_kernel(kernel: Kernel | Routine, buffer_names: Sequence[str]) -> str:
    """Return pseudocode for a kernel: its rows, the passes over each row, and what waits until the end."""
    if isinstance(kernel, Routine):
        arguments = ", ".join(filter(None, [*buffer_names[:-1], kernel.combine]))
        return f"{buffer_names[-1]} = {kernel.name}({arguments}) along the middle of {kernel.shape}"
    return "\n".join(_Printer(kernel, buffer_names).lines())


class _Printer:
    def __init__(self, kernel: Kernel, buffer_names: Sequence[str]) -> None:
        self.kernel = kernel
        self.buffer_names = buffer_names
        self.names: list[str] = []
        values = 0
        for step in kernel.body:
            if step.operation == "constant":
                self.names.append(str(from_bits(step.bits, step.dtype)))
            else:
                self.names.append(f"v{values}")
                values += step.operation != "store"

    def lines(self) -> list[str]:
        kernel, row = self.kernel, self.kernel.row_axes
        passes = kernel.passes(row)
        reductions = kernel.find(*REDUCTIONS)
        finals = [number for number in reductions if kernel.body[number].reduced != row]
        late = kernel.depending_on(finals)
        effects = sorted({*kernel.find("store")} - late | {*reductions})
        known: set[int] = set()
        body: list[str] = []
        for current in range(max(passes) + 1):
            roots = [number for number in effects if passes[kernel.body[number].operands[0]] == current]
            needed = kernel.needed_by(roots, known)
            in_row = [number for number in needed if self._is_in_row(number)]
            body += self._statements(number for number in needed if number not in in_row)
            body += self._loop(row, self._statements(in_row))
            known.update(needed)
        text = self._loop(set(range(len(kernel.extents))) - row, body)
        last = [number for number in kernel.find("store") if number in late]
        for span in dict.fromkeys(kernel.spans[number] for number in last):
            stores = [number for number in last if kernel.spans[number] == span]
            text += self._loop(span, self._statements(kernel.needed_by(stores, finals)))
        return text

    def _is_in_row(self, number: int) -> bool:
        return not self.kernel.row_axes.isdisjoint(self.kernel.spans[number] | self.kernel.body[number].reduced)

    def _loop(self, axes: Iterable[int], body: list[str]) -> list[str]:
        ranges = ", ".join(f"i{axis} < {self.kernel.extents[axis]}" for axis in sorted(axes))
        return [f"for {ranges}:", *(f"    {line}" for line in body)] if ranges and body else body

    def _statements(self, numbers: Iterable[int]) -> list[str]:
        return [self._statement(number) for number in numbers if self.kernel.body[number].operation != "constant"]

    def _statement(self, number: int) -> str:
        step, name = self.kernel.body[number], self.names[number]
        operands = [self.names[operand] for operand in step.operands]
        if step.operation in ("load", "store"):
            element = f"{self.buffer_names[step.buffer]}[{' + '.join([_format_index(step.at), *operands[1:]])}]"
            if step.operation == "store":
                return f"{element} = {operands[0]}"
            return f"{name} = {element}" + "".join(f" if {guard}" for guard in operands[:1])
        if step.operation == "index":
            return f"{name} = {_format_index(step.at)}"
        if step.reduced:
            over = ", ".join(f"i{axis}" for axis in sorted(step.reduced))
            return f"{name} = {step.operation} over {over} of {' * '.join(operands)}"
        if step.operation in _INFIX:
            return f"{name} = {operands[0]} {_INFIX[step.operation]} {operands[1]}"
        return f"{name} = {step.dtype if step.operation == 'cast' else step.operation}({', '.join(operands)})"


def _format_index(at: Index) -> str:
    terms = [f"i{axis}" if stride == 1 else f"{stride}*i{axis}" for axis, stride in enumerate(at.strides) if stride]
    if at.offset or not terms:
        terms.append(str(at.offset))
    return " + ".join(terms).replace("+ -", "- ")
