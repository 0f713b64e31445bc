"""Which programs a refinement compiles."""

import pytest
from numpy.testing import assert_array_equal

import subdivlab as sl
from tests.cages import random_cage
from tests.twins import twin


def step_kernels(call):
    with sl.profile() as profile:
        call()
    return {name for name in profile.totals() if name.startswith("step")}


@pytest.fixture
def cpu(device):
    """A device with a CPU's tuning, which has refined nothing yet."""
    return twin.__wrapped__(device, "cpu", points_before_sized_step=10_000)


def test_all_levels_of_a_small_cage_share_one_program(cpu):
    cone = sl.shapes.cone(5).replace(attributes={})
    with sl.profile() as profile:
        for level in range(1, 6):
            cone.subdivide(level, device=cpu)
    assert [event.name for event in profile.events if event.kind == "compile"] == ["steps.cl"]


def test_a_tessellation_takes_its_values_from_the_limit_and_subdivides_none():
    surface = sl.LimitSurface(sl.shapes.rocket())
    surface.tessellate(1)
    assert step_kernels(lambda: surface.tessellate(4)) == set()


def test_a_step_that_is_used_often_gets_its_sized_program(cpu):
    torus = sl.shapes.torus(30, 30).replace(attributes={})  # one step makes 3,600 points
    used = [step_kernels(lambda: torus.subdivide(1, device=cpu)) for _ in range(3)]
    assert used == [{"step_any"}, {"step_any"}, {"step_1"}]


@pytest.mark.parametrize("seed", range(12))
def test_the_general_program_gives_the_same_numbers_as_the_sized_ones(device, seed):
    cage = random_cage(seed)
    general = twin(device, "cpu", points_before_sized_step=2**62)
    assert_array_equal(cage.subdivide(5, device=general).points, sl.Refiner(cage, 5, device=general)(cage.points))
