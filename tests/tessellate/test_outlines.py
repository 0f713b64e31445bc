import numpy as np
import pytest
from numpy.testing import assert_array_equal

import subdivlab as sl
from benchmarks import cages
from subdivlab.tessellate import outlines
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.shape import Shape


@pytest.mark.parametrize("holes", [[], [0, 3]])
@pytest.mark.parametrize("cage", [sl.shapes.cone(5), sl.shapes.tetrahedron(), cages.mixed(200)])
def test_a_cage_with_polygons_has_the_outlines_that_merging_its_children_gives(cage, holes):
    shape = Shape(sl.LimitSurface(cage.replace(holes=holes)), None)
    structure = Cells(shape).structure
    direct = outlines._polygon_outlines(shape, structure)
    assert len(np.unique(direct.faces)) == len(direct.faces) > 0
    for ours, merged in zip(direct, outlines._merged_outlines(shape, structure, 1), strict=True):
        assert_array_equal(ours, merged)
