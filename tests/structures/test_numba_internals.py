"""Each private part of Numba that segtool leans on. A failure means that Numba has changed it."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from segtool.structures import kernel_cache
from segtool.structures.numba_internals import cached_dispatcher, inlined_dispatcher, is_cached
from tests.batch.support import ENVIRONMENT


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    entries = {}
    monkeypatch.setattr(kernel_cache, "read_entry", entries.get)
    monkeypatch.setattr(kernel_cache, "write_entry", entries.__setitem__)


def test_reference_counting_is_off():
    with pytest.raises((NumbaError, RuntimeError), match="NRT"):
        cached_dispatcher(lambda size: np.empty(size), "")(3)


def test_a_helper_is_compiled_once_for_all_integers_and_only_within_its_kernel():
    twice = inlined_dispatcher(lambda number: 2 * number)
    total = cached_dispatcher(lambda numbers: twice(numbers[0]) + twice(3) + twice(4), "")
    assert total(np.array([5], np.int32)) == 24
    assert twice.signatures == [(numba.int64,)]
    (compiled,) = twice.overloads.values()
    assert not compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name)


def test_numba_loads_from_our_cache_and_saves_to_it():
    def halve(number):
        return number / 2

    first, second = cached_dispatcher(halve, "a"), cached_dispatcher(halve, "a")
    assert first(3) == second(3) == 1.5
    assert not first.stats.cache_hits and second.stats.cache_hits
    assert is_cached(second, (numba.int64,)) and not is_cached(second, (numba.float64,))
    assert not is_cached(cached_dispatcher(halve, "b"), (numba.int64,))


def test_a_kernel_may_call_one_that_came_from_the_cache():
    def square(number):
        return number * number

    cached_dispatcher(square, "")(2)
    loaded = cached_dispatcher(square, "")
    assert loaded(3) == 9 and loaded.stats.cache_hits
    assert cached_dispatcher(lambda number: loaded(number) + 1, "")(4) == 17


def test_a_cached_kernel_runs_without_the_rest_of_the_compiler():
    program = (
        "import sys, numpy; from segtool.structures.union_find import number_groups;"
        "print(number_groups(3, numpy.array([[1, 2]], 'i4')), 'numba.np.linalg' in sys.modules)"
    )
    command = [sys.executable, "-c", program]
    printed = [subprocess.check_output(command, env=ENVIRONMENT, text=True) for _ in range(2)]
    assert printed[1].strip() == "[0 1 1] False"
