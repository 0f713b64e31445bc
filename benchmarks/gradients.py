"""A forward and a backward pass through PyTorch, beside a sparse matrix in PyTorch that is already built."""

import subdivlab as sl
from benchmarks import cages
from benchmarks.peers import optional_module
from benchmarks.report import best, heading, row

torch = optional_module("torch")

REFINED_VERTICES = 1_500_000
SAMPLES = 100_000


def run(device, chosen):
    """`chosen` maps names to cages."""
    heading("Gradients through PyTorch")
    if not torch:
        print("PyTorch is not installed")
        return
    for name, cage in chosen.items():
        time_cage(device, name, cage)


def time_cage(device, name, cage):
    refiner = sl.Refiner(cage, cages.level_near(cage, REFINED_VERTICES), device=device)
    compare(f"{name}, refinement", cage, refiner, refiner.stencils())

    surface = sl.LimitSurface(cage, device=device)
    face, uv = surface.sample(SAMPLES)
    stencils = surface.stencils(face, uv, derivatives=0)
    compare(f"{name}, fixed samples", cage, stencils.apply, stencils)

    def limit_points(cage_points):
        return surface.replace(points=cage_points).evaluate(face, uv, derivatives=0).points

    compare(f"{name}, limit", cage, limit_points, stencils)


def compare(case, cage, function, stencils):
    """Time a linear `function` of the cage's points beside the product with its matrix, which `stencils` holds."""
    points = torch.tensor(cage.points, requires_grad=True)
    output_gradient = torch.ones(stencils.shape[0], 3)
    csr = stencils.to_scipy()
    matrix = torch.sparse_csr_tensor(csr.indptr, csr.indices, csr.data, csr.shape)
    peer = best(lambda: (matrix @ points).backward(output_gradient), least=2)
    ours = best(lambda: function(points).backward(output_gradient))
    row(case, ours, peer, "torch.sparse", must=1)
