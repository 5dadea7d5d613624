import doctest

import pytest

from segtool.pipelines import api, segmentation


@pytest.mark.parametrize("module", [api, segmentation], ids=lambda module: module.__name__)
def test_the_examples_in_the_docstrings_print_what_they_show(module):
    failed, attempted = doctest.testmod(module, verbose=False)
    assert attempted and not failed
