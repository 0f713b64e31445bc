"""Cages and checks that the tests of gradients share."""

import numpy as np

import subdivlab as sl


def jittered(cage, seed=0):
    """With no symmetry, which would put queries where a result has no derivative."""
    return cage.replace(points=cage.points + np.random.default_rng(seed).normal(size=cage.points.shape) / 15)


EDITS = [sl.Edit(1, [20], [[0.1, 0, 0.2]]), sl.Edit(1, [21], [0.3], "set", 1)]
CAGES = {
    "creased": lambda: jittered(sl.shapes.cube(creases={(0, 1): 1.5, (1, 2): 10, (2, 3): 10}, corners={6: 10})),
    "n-gons": lambda: jittered(sl.shapes.cylinder(5).creased(60, 0.7)),
    "loop": lambda: jittered(sl.shapes.icosahedron(scheme="loop")),
    "edited": lambda: jittered(sl.shapes.cube(edits=EDITS)),
}


def check_derivatives(torch, function, *inputs, second=True, **tolerances):
    """Gradients and tangents, and their own derivatives, against finite differences."""
    tensors = [torch.tensor(np.asarray(each, float), requires_grad=True) for each in inputs]
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, tensors, fast_mode=True, check_forward_ad=True, **tolerances)
    if second:
        assert torch.autograd.gradgradcheck(function, tensors, fast_mode=True, check_fwd_over_rev=True, **tolerances)
