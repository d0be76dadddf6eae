"""A hint to the processor. Reading one row in every few is otherwise mostly waiting for memory."""

from typing import Any

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

LOOKAHEAD = 16  # rows
FOR_READING, KEEP_CLOSE, AS_DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]` into the cache. An index out of range does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        operands = [address, FOR_READING, KEEP_CLOSE, AS_DATA]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return numba.void(array, numba.int64), generate


prefetch: Any = intrinsic(_prefetch)
