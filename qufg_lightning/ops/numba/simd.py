"""A Numba type for a tile of consecutive channels that stays in SIMD registers.

Numba vectorises a loop over channels, but keeps its accumulator in memory. A `Tile` is a fixed number of
LLVM vectors instead. The unused lanes of the last vector are zero, and are neither loaded nor stored.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, pack_array, unpack_tuple
from numba.extending import intrinsic, models, register_model

from qufg_lightning.ops.buffers import CACHE_LINE_BYTES

VECTOR_BITS = 256
INT32, BOOLEAN, VOID = ir.IntType(32), ir.IntType(1), ir.VoidType()


class Tile(types.Type):
    """`width` numbers of one floating-point type."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width, self.lane_count = dtype, width, VECTOR_BITS // dtype.bitwidth
        self.vector = ir.VectorType(
            ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lane_count
        )
        self.suffix = f"v{self.lane_count}f{dtype.bitwidth}"
        super().__init__(f"Tile({dtype}, {width})")


@register_model(Tile)
class TileModel(models.PrimitiveModel):
    """Represents a `Tile` as an array of vectors."""

    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.vector, -(-tile.width // tile.lane_count)))


def encode_width(width: int) -> np.ndarray:
    """Return an empty array whose item size is `width`, so that Numba compiles a kernel for each width."""
    return np.empty(0, f"S{width}")


@intrinsic
def load_tile(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """Return `matrix[row, column : column + width]`; `width` comes from `encode_width`."""
    tile = Tile(matrix.dtype, width.dtype.count)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, name = (
            _get_pointer(context, builder, matrix, *arguments[:3]),
            f"llvm.masked.load.{tile.suffix}.p0",
        )
        vectors = [
            _call_llvm(builder, name, tile.vector, pointer, INT32(1), mask, tile.vector(None))
            for pointer, mask in _iterate_vectors(builder, start, tile)
        ]
        return pack_array(builder, vectors)

    return tile(matrix, types.intp, types.intp, width), generate_code


@intrinsic
def store_tile(_: Any, matrix: Any, row: Any, column: Any, tile: Any) -> Any:
    """Write `tile` to `matrix[row]`, from `column` on."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        targets = _iterate_vectors(builder, _get_pointer(context, builder, matrix, *arguments[:3]), tile)
        for vector, (pointer, mask) in zip(unpack_tuple(builder, arguments[3]), targets, strict=True):
            _call_llvm(builder, f"llvm.masked.store.{tile.suffix}.p0", VOID, vector, pointer, INT32(1), mask)

    return types.void(matrix, types.intp, types.intp, tile), generate_code


@intrinsic
def prefetch_tile(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    """Request the cache lines that `load_tile` will read."""
    byte_count = width.dtype.count * matrix.dtype.bitwidth // 8
    offsets = [*range(0, byte_count, CACHE_LINE_BYTES), *[byte_count - 1] * (byte_count % 32 != 0)]

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, matrix, *arguments[:3])
        start = builder.bitcast(pointer, ir.IntType(8).as_pointer())
        for offset in offsets:
            # The constants select a read, the first cache level and the data cache.
            operands = builder.gep(start, [INT32(offset)]), INT32(0), INT32(3), INT32(1)
            _call_llvm(builder, "llvm.prefetch.p0", VOID, *operands)

    return types.void(matrix, types.intp, types.intp, width), generate_code


@intrinsic
def create_zero_tile(_: Any, matrix: Any, width: Any) -> Any:
    """Return `width` zeros in the dtype of `matrix`."""
    tile = Tile(matrix.dtype, width.dtype.count)
    return tile(matrix, width), lambda context, *_: context.get_value_type(tile)(None)


@intrinsic
def scale_tile(_: Any, tile: Any, factor: Any) -> Any:
    """Return `tile * factor` for a scalar `factor`."""
    return tile(tile, tile.dtype), _vectorize_function(
        lambda builder, *pair: builder.fmul(*pair, flags=["contract"])
    )


@intrinsic
def add_tiles(_: Any, left: Any, right: Any) -> Any:
    """Return `left + right`. With a result of `scale_tile`, LLVM emits a fused multiply-add."""
    return left(left, right), _vectorize_function(
        lambda builder, *pair: builder.fadd(*pair, flags=["contract"])
    )


@intrinsic
def multiply_tiles(_: Any, left: Any, right: Any) -> Any:
    """Return the elementwise product of two tiles."""
    return left(left, right), _vectorize_function(
        lambda builder, *pair: builder.fmul(*pair, flags=["contract"])
    )


@intrinsic
def invert_sqrt_tile(_: Any, tile: Any, epsilon: Any) -> Any:
    """Return `1 / sqrt(tile + epsilon)`."""

    def invert_vector(builder: Any, values: Any, epsilons: Any) -> Any:
        roots = _call_llvm(builder, f"llvm.sqrt.{tile.suffix}", tile.vector, builder.fadd(values, epsilons))
        return builder.fdiv(tile.vector([1.0] * tile.lane_count), roots)

    return tile(tile, tile.dtype), _vectorize_function(invert_vector)


@intrinsic
def dot_tiles(_: Any, left: Any, right: Any) -> Any:
    """Return the inner product of two tiles."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = reduce(builder.fadd, map(builder.fmul, *(unpack_tuple(builder, tile) for tile in arguments)))
        name, scalar = f"llvm.vector.reduce.fadd.{left.suffix}", left.vector.element
        return _call_llvm(builder, name, scalar, scalar(0), total, fastmath=["reassoc", "nsz"])

    return left.dtype(left, right), generate_code


@intrinsic
def mask_tile(_: Any, tile: Any, selector: Any, threshold: Any) -> Any:
    """Return `tile`, with 0 where `abs(selector) <= threshold`."""

    def mask_vector(builder: Any, values: Any, selectors: Any, thresholds: Any) -> Any:
        magnitudes = _call_llvm(builder, f"llvm.fabs.{tile.suffix}", tile.vector, selectors)
        return builder.select(builder.fcmp_ordered("<=", magnitudes, thresholds), tile.vector(None), values)

    return tile(tile, selector, tile.dtype), _vectorize_function(mask_vector)


@intrinsic
def reduce_magnitude(_: Any, tile: Any, decrement: Any) -> Any:
    """Return `tile - amount * sign(tile)`."""

    def reduce_vector(builder: Any, values: Any, decrements: Any) -> Any:
        return builder.fsub(
            values, _call_llvm(builder, f"llvm.copysign.{tile.suffix}", tile.vector, decrements, values)
        )

    return tile(tile, tile.dtype), _vectorize_function(reduce_vector)


def _vectorize_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a code generator that applies `function` to each vector. Scalar arguments are broadcast."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        tile, vector_count = signature.return_type, arguments[0].type.count
        operands = [
            unpack_tuple(builder, value)
            if isinstance(kind, Tile)
            else [_broadcast_scalar(builder, value, tile)] * vector_count
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return pack_array(builder, [function(builder, *vectors) for vectors in zip(*operands, strict=True)])

    return generate_code


def _get_pointer(context: Any, builder: Any, matrix_type: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return the address of an entry of a C-contiguous matrix, without a bounds check."""
    assert matrix_type.layout == "C"
    array = context.make_array(matrix_type)(context, builder, matrix)
    row_start = builder.mul(row, builder.extract_value(array.shape, 1))
    return builder.gep(array.data, [builder.add(row_start, column)])


def _iterate_vectors(builder: Any, start: Any, tile: Tile) -> Iterator[tuple[Any, Any]]:
    """Yield the address and the mask of the used lanes, for each vector of a tile at `start`."""
    for offset in range(0, tile.width, tile.lane_count):
        lanes = [offset + lane < tile.width for lane in range(tile.lane_count)]
        pointer = builder.bitcast(builder.gep(start, [INT32(offset)]), tile.vector.as_pointer())
        yield pointer, ir.VectorType(BOOLEAN, tile.lane_count)(lanes)


def _broadcast_scalar(builder: Any, scalar: Any, tile: Tile) -> Any:
    vector = builder.insert_element(tile.vector(None), scalar, INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, tile.lane_count)(None))


def _call_llvm(builder: Any, name: str, return_type: Any, *operands: Any, **options: Any) -> Any:
    signature = ir.FunctionType(return_type, [operand.type for operand in operands])
    return builder.call(get_or_insert_function(builder.module, signature, name), operands, **options)
