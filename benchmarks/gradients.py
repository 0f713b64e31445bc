"""A forward and a backward pass through PyTorch, beside its own sparse product with a stored transpose.

Tensors lie where the OpenCL device is: on the GPU if PyTorch has CUDA, and else on the CPU.
"""

import subdivlab as sl
from benchmarks import cages
from benchmarks.peers import optional_module
from benchmarks.report import best, heading, row

torch = optional_module("torch")

CPU_TARGETS = {1_500_000: 1}  # for so many refined vertices, how many times as fast as the peer we must be
GPU_TARGETS = {1_500_000: 1.5, 6_000_000: 4}
SAMPLES = 100_000
PEER = "torch.sparse"


def run(device, chosen):
    """`chosen` maps names to cages."""
    if not torch:
        print("PyTorch is not installed")
        return
    place = "cuda" if device.kind == "gpu" and torch.cuda.is_available() else "cpu"
    targets = GPU_TARGETS if place == "cuda" else CPU_TARGETS
    for vertex_count, must in targets.items():
        heading(f"Gradients of refinement, about {vertex_count:,} vertices")
        for name, cage in chosen.items():
            refiner = sl.Refiner(cage, cages.level_near(cage, vertex_count), device=device)
            ours = time_passes(refiner, cage, place)
            peer = time_passes(sparse_product(refiner.stencils(), place), cage, place)
            row(f"{name}, to {refiner.vertex_count:,}", ours, peer, PEER, must=must)

    heading(f"Gradients of {SAMPLES:,} limit points")
    for name, cage in chosen.items():
        time_limit(device, name, cage, place)


def time_limit(device, name, cage, place):
    """The peer's matrix serves only the samples that it was built for. `evaluate` takes any."""
    surface = sl.LimitSurface(cage, device=device)
    face, uv = surface.sample(SAMPLES)
    stencils = surface.stencils(face, uv, derivatives=0)
    face = torch.tensor(face, device=place)
    uv = torch.tensor(uv, device=place)

    def evaluate(cage_points):
        return surface.replace(points=cage_points).evaluate(face, uv, derivatives=0).points

    peer = time_passes(sparse_product(stencils, place), cage, place)
    row(f"{name}, by stencils", time_passes(stencils.apply, cage, place), peer, PEER)
    row(f"{name}, by evaluate", time_passes(evaluate, cage, place), peer, PEER)


def time_passes(function, cage, place):
    """Seconds for a function of the cage's points and for its gradient, until PyTorch's device is idle."""
    points = torch.tensor(cage.points, device=place, requires_grad=True)
    output_gradient = torch.ones_like(function(points))

    def passes():
        torch.autograd.grad(function(points), points, output_gradient)
        if place == "cuda":
            torch.cuda.synchronize()

    return best(passes, least=3)


def sparse_product(stencils, place):
    """The product with a table's CSR matrix. Left to itself, PyTorch would transpose that in each backward pass."""
    table = stencils.to_scipy()
    matrix = csr_tensor(table, place)
    transpose = csr_tensor(table.T.tocsr(), place)

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, points):
            return matrix @ points

        @staticmethod
        def backward(context, gradient):
            return transpose @ gradient

    return Product.apply


def csr_tensor(matrix, place):
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape, device=place)
