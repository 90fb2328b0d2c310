"""Vector steps for kernels, which numba does not find by itself. Each one's Python body says what it does.

A search by BLAS packs the same points again for every few queries, and then reads its products one by one.
These are written in LLVM's own vectors, which it fits to any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

#: The rows and the columns of a tile of products, and the entries behind one word of bits.
ROWS, COLUMNS, LANES = 8, 32, 64
_FLOAT, _WORD, _INDEX = ir.FloatType(), ir.IntType(64), ir.IntType(32)


def multiply(rows: np.ndarray, panels: np.ndarray, panel: Any, out: np.ndarray, column: Any) -> None:
    """A tile of `out`, from float32 (ROWS, d) and (…, d + 1, COLUMNS). A panel's last row is added."""
    out[:, column : column + COLUMNS] = rows @ panels[panel, :-1] + panels[panel, -1]


def at_most(values: np.ndarray, first: Any, bound: Any) -> Any:
    """A bit for each of LANES float32 values, from the flat place `first` on."""
    return np.packbits(values.ravel()[first : first + LANES] <= bound, bitorder="little").view("<u8")[0]


def insert(keys: np.ndarray, values: np.ndarray, first: Any, count: Any, key: Any, value: Any) -> None:
    """Into `count` rising float32 keys from the flat place `first` on, with their int32 values.

    The last drops out. `count` is COLUMNS at most, and the arrays must have that many entries from `first`.
    """
    place = first + np.searchsorted(keys.ravel()[first : first + count], key, side="right")
    for entries, new in ((keys.ravel(), key), (values.ravel(), value)):
        entries[place : first + count] = np.r_[new, entries[place : first + count]][:-1]


def lowest_bit(bits: Any) -> int:
    return (int(bits) & -int(bits)).bit_length() - 1


def bit_count(bits: Any) -> int:
    return int(bits).bit_count()


type_callable(multiply)(lambda _: lambda rows, panels, panel, out, column: types.none)
type_callable(at_most)(lambda _: lambda values, first, bound: types.uint64)
type_callable(insert)(lambda _: lambda keys, values, first, count, key, value: types.none)
type_callable(lowest_bit)(lambda _: lambda bits: types.int64)
type_callable(bit_count)(lambda _: lambda bits: types.int64)
lower_builtin(lowest_bit, types.uint64)(lambda _, builder, __, x: builder.cttz(x[0], cgutils.true_bit))
lower_builtin(bit_count, types.uint64)(lambda _, builder, __, x: builder.ctpop(x[0]))


def _has_wide_registers(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2]


def _vector_at(builder: Any, data: Any, place: Any, width: int) -> Any:
    return builder.bitcast(builder.gep(data, [place]), ir.VectorType(_FLOAT, width).as_pointer())


def _repeated(builder: Any, value: Any, width: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    zeros = ir.Constant(ir.VectorType(_INDEX, width), None)
    return builder.shuffle_vector(builder.insert_element(blank, value, _INDEX(0)), blank, zeros)


@lower_builtin(at_most, types.Array, types.int64, types.float32)
def _at_most(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    values = builder.load(_vector_at(builder, data, arguments[1], LANES), align=4)
    return builder.bitcast(builder.fcmp_ordered("<=", values, _repeated(builder, arguments[2], LANES)), _WORD)


@lower_builtin(insert, types.Array, types.Array, types.int64, types.int64, types.float32, types.int32)
def _insert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    arrays = (context.make_array(signature.args[x])(context, builder, arguments[x]) for x in (0, 1))
    places = [_vector_at(builder, array.data, arguments[2], COLUMNS) for array in arrays]
    olds = [builder.load(place, align=4) for place in places]
    news = [_repeated(builder, builder.bitcast(x, _FLOAT), COLUMNS) for x in arguments[4:]]
    lanes = ir.VectorType(_INDEX, COLUMNS)
    shift = lanes([COLUMNS, *range(COLUMNS - 1)])
    befores = [builder.shuffle_vector(old, new, shift) for old, new in zip(olds, news, strict=True)]
    count = _repeated(builder, builder.trunc(arguments[3], _INDEX), COLUMNS)
    is_inside = builder.icmp_signed("<", lanes(list(range(COLUMNS))), count)
    changes = builder.and_(builder.fcmp_ordered(">", olds[0], news[0]), is_inside)
    moves = builder.fcmp_ordered(">", befores[0], news[0])
    for place, old, new, before in zip(places, olds, news, befores, strict=True):
        builder.store(builder.select(changes, builder.select(moves, before, new), old), place, align=4)
    return context.get_dummy_value()


@lower_builtin(multiply, types.Array, types.Array, types.int64, types.Array, types.int64)
def _multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows, panels, out = (
        context.make_array(signature.args[x])(context, builder, arguments[x]) for x in (0, 1, 3)
    )
    d, stride = (builder.extract_value(x.shape, 1) for x in (rows, out))
    last = builder.mul(d, _WORD(COLUMNS))
    panel = builder.gep(panels.data, [builder.mul(arguments[2], builder.add(last, _WORD(COLUMNS)))])
    # The sums must all stay in registers, so with narrower ones the tile is done in four parts.
    height, width = (ROWS, COLUMNS) if _has_wide_registers(context) else (4, 16)
    for top in range(0, ROWS, height):
        for left in range(0, COLUMNS, width):
            part = builder.gep(panel, [_WORD(left)])
            zeros = ir.VectorType(_FLOAT, width)(None)
            sums = {row: cgutils.alloca_once_value(builder, zeros) for row in range(top, top + height)}
            with cgutils.for_range(builder, d) as axis:
                line = builder.load(
                    _vector_at(builder, part, builder.mul(axis.index, _WORD(COLUMNS)), width), align=4
                )
                for row, total in sums.items():
                    value = builder.load(
                        builder.gep(rows.data, [builder.add(builder.mul(d, _WORD(row)), axis.index)])
                    )
                    product = builder.fmul(_repeated(builder, value, width), line, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
            # Added last, it rounds as after BLAS's product. Rounding decides ties, in saved models too.
            added = builder.load(_vector_at(builder, part, last, width), align=4)
            for row, total in sums.items():
                place = builder.add(builder.mul(stride, _WORD(row)), builder.add(arguments[4], _WORD(left)))
                builder.store(
                    builder.fadd(builder.load(total), added),
                    _vector_at(builder, out.data, place, width),
                    align=4,
                )
    return context.get_dummy_value()
