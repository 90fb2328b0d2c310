"""Each vector step against its own Python body."""

import numba
import numpy as np
import pytest

from eigencut._core import simd
from eigencut._core.simd import COLUMNS, LANES, ROWS, at_most, bit_count, insert, lowest_bit, multiply


@pytest.mark.parametrize("is_wide", [True, False])
def test_a_tile_is_the_product_with_registers_of_either_width(is_wide, monkeypatch):
    monkeypatch.setattr(simd, "_has_wide_registers", lambda _: is_wide)
    compiled, rng = numba.njit(lambda a, b, c, d, e: multiply(a, b, c, d, e)), np.random.default_rng(0)
    for d in (1, 7, 100):
        rows, panels = (rng.standard_normal(x, np.float32) for x in ((ROWS, d), (3, d + 1, COLUMNS)))
        found, expected = np.zeros((2, ROWS, 75), np.float32)
        compiled(rows, panels, 1, found, 5), multiply(rows, panels, 1, expected, 5)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_bits_mark_the_values_up_to_a_bound():
    def step(values, first, bound):
        bits = at_most(values, first, bound)
        return bits, lowest_bit(bits), bit_count(bits)

    compiled, values = numba.njit(step), np.random.default_rng(0).integers(-9, 9, (3, LANES)).astype("f4")
    values[0, ::5] = np.inf
    for first in (0, 3, 2 * LANES):
        for bound in np.float32([-8, 0, 100]):
            assert compiled(values, first, bound) == step(values, first, bound)


def test_inserting_keeps_the_least_in_order_and_touches_no_other_row():
    compiled = numba.njit(lambda a, b, c, d, e, f: insert(a, b, c, d, e, f))
    keys = np.random.default_rng(0).integers(-20, 20, 90).astype(np.float32)
    for count in (1, 5, COLUMNS):
        for step in (compiled, insert):
            kept, values = np.full((40, count), np.inf, np.float32), np.full((40, count), -1, np.int32)
            for value, key in enumerate(keys):
                step(kept, values, count, count, key, np.int32(value))
            assert values[1].tolist() == np.argsort(keys, kind="stable")[:count].tolist()
            assert kept[1].tolist() == sorted(keys)[:count]
            assert np.all(np.delete(values, 1, 0) == -1)
