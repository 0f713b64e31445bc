"""Every kernel under Oclgrind, a simulator that reports the races and stray accesses that a real driver lets pass.

The tests run this file as a script under `oclgrind`. A new kernel needs a call in one of the `use_` functions.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import subdivlab as sl
from subdivlab.compute import tuning
from subdivlab.compute.device import runtime_of
from subdivlab.fit import newton, pairs
from subdivlab.lab.timing.chain import Chain
from subdivlab.limit import even_sampling
from subdivlab.limit.bases.sectors import MOST_FACES_OTHERWISE
from subdivlab.limit.coordinates import checked_coordinates
from subdivlab.limit.higher_derivatives import higher_derivative
from subdivlab.limit.integrals.gradients import centroid_gradient
from subdivlab.limit.surface import geometry_of, topology_of
from subdivlab.limit.transposed import TransposedEvaluation
from subdivlab.mesh.mesh import layout_of
from subdivlab.query import cells, order
from subdivlab.tessellate import survey

pytestmark = [pytest.mark.slow, pytest.mark.once]

ROOT = Path(__file__).parents[1]
KINDS = ["cpu", "gpu"]
# Oclgrind lacks an LLVM intrinsic that is left by inlining a function that returns a struct.
WITHOUT_INTRINSICS = "-Dalways_inline=noinline"
FAULTY = {
    "data race": "kernel void f(global int *x) { x[0] += get_global_id(0); }",
    "Invalid write": "kernel void f(global int *x) { x[get_global_id(0) + 1] = 0; }",
}


def simulated(*arguments):
    """The script's output, and all that Oclgrind complained of."""
    from tests.conftest import missing

    if not shutil.which("oclgrind"):
        missing("oclgrind is not installed")
    environment = {name: value for name, value in os.environ.items() if name != "PYOPENCL_CTX"}
    with tempfile.NamedTemporaryFile("r") as log:
        options = "--data-races", "--max-errors", "5", "--log", log.name, "--build-options", WITHOUT_INTRINSICS
        command = ["oclgrind", *options, sys.executable, __file__, *arguments]
        done = subprocess.run(command, env=environment | {"PYOPENCL_NO_CACHE": "1"}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:] + log.read()
        return done.stdout, log.read()


@pytest.fixture(scope="module")
def runs():
    with ThreadPoolExecutor() as pool:
        return dict(zip(KINDS, pool.map(simulated, KINDS), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_kernels_have_no_races_and_stay_in_bounds(runs, kind):
    assert not runs[kind][1]


def test_every_kernel_was_run(runs):
    reports = [json.loads(output) for output, _ in runs.values()]
    sources = [path.read_text() for path in (ROOT / "kernels").rglob("*.cl")]
    declared = set(re.findall(r"^(?:KERNEL|kernel void) (\w+)\(", "\n".join(sources), re.MULTILINE))
    launched = {name for report in reports for name in report}
    assert declared - launched == {"NAME"}  # which is a constant


@pytest.mark.parametrize("fault", FAULTY)
def test_a_planted_fault_is_reported(fault):
    assert fault in simulated("gpu", fault)[1]


def use_sort(device):
    rng = np.random.default_rng(0)
    for shape, dtype in ((1,), "f4"), ((9, 5), "f4"), ((1100,), "f4"), ((2, 700), "f4"), ((300,), "f8"):
        keys = rng.integers(-9, 9, shape).astype(dtype)
        expected = np.argsort(keys, kind="stable")[..., ::-1]
        values = np.broadcast_to(np.arange(shape[-1])[:, None], (*shape, 2))
        assert (sl.bitonic_sort(keys, values, True, device=device)[1][..., 1] == expected).all()
    keys = rng.integers(-999, 999, 1100, np.int32)
    assert (sl.bitonic_sort(keys, device=device) == np.sort(keys)).all()


def use_fill_and_copy(device):
    report = runtime_of(device).kernel("autograd/work_items.cl", "report_places")
    report.run(report.group, 2, places=device.empty((2 * report.group, 4), np.int32).base_data)
    huge = device.array(np.array([2**31 - 1], np.int32))
    for dtype, width in ("u1", 7), ("f4", 3), ("f4", 16):
        target, source = device.empty((41, width), dtype), device.empty((41, width), dtype)
        device.fill(source, 1)
        device.fill(target[1:], np.arange(width), huge)
        device.fill(target[::-2], 2)
        device.fill_many([(target[3:], np.arange(width)), (target[:3], 0), (source, 3)])
        for shift in range(4):
            device.copy(target, source[shift:], huge)
        device.copy(target[1:], target[:-1])
        device.copy(target, source, huge, device.array(np.arange(-2, 80, 2, dtype=np.int32)))
    Chain(device, 50, 3)


def cages():
    """Each scheme on a cage with creases, a corner, a boundary, a hole, UVs and edits, and with n-gons if it may."""
    # A crease cuts one triangle off a fan. The rest is of high valence: any fewer would each have a large matrix.
    apex = spokes = MOST_FACES_OTHERWISE + 3
    ring = np.exp(2j * np.pi * np.arange(spokes) / spokes)
    points = np.r_[np.c_[ring.real, ring.imag, 0 * ring.real], [[0, 0, 1]]].astype(np.float32)
    fan = [[i, i + 1, apex] for i in range(spokes - 1)]
    torus, cube = sl.shapes.torus(4, 4), sl.shapes.cube()
    for scheme, xyz, faces in [
        ("catmull-clark", cube.points.astype(np.float32), cube.faces[:5].tolist()),
        ("catmull-clark", points, [*fan, list(reversed(range(spokes)))]),
        ("loop", points, fan),
        ("bilinear", points, [fan[0], [1, 2, 3, apex]]),
    ]:
        corners, first = sum(map(len, faces)), faces[0]
        indices = np.r_[np.arange(len(first)) + len(xyz), np.concatenate(faces[1:])]
        uv = sl.FaceVarying(np.random.default_rng(corners).random((len(xyz) + len(first), 2), np.float32), indices)
        yield sl.Mesh(
            xyz,
            faces,
            scheme=scheme,
            creases={(first[0], first[1]): 1.5, (first[1], first[2]): 10},
            corners={first[2]: 0.5},
            holes=[1],
            creasing="chaikin" if scheme == "loop" else "uniform",
            attributes={"uv": uv},
            edits=[sl.Edit(1, [0, len(xyz)], np.ones((2, 3))), sl.Edit(0, [1], [[2, 2, 2]], op="set")],
        )
    yield torus


def use_meshes(device):
    for cage in cages():
        level = 4 if len(cage.polygons.corners) < 50 else 2
        if level > 2 and device.kind == "gpu":  # deep enough to fuse levels
            first_grid_level = int(not layout_of(cage).structure.gridded)
            for steps in (3, 5):  # in whole grids, and in blocks
                sl.Refiner(cage.replace(edits=[]), first_grid_level + steps, device=device)(cage.points)
        fine = cage.subdivide(level, device=device)
        assert np.isfinite(fine.points[fine.faces]).all()
        cage.normals(device=device)
        refiner = sl.Refiner(cage, 3, device=device)
        refiner.transposed(refiner(cage.points))
        linear = sl.Refiner(cage.replace(attributes={"x": sl.Varying(cage.points)}, edits=[]), 3, device=device)
        linear.transposed(linear(cage.points, attribute="x"), attribute="x")
        table = sl.Refiner(cage, 1, device=device).stencils()
        table.T @ (table @ cage.points)

        surface = sl.LimitSurface(cage, device=device)
        face = np.arange(surface.face_count).repeat(3)[:60]
        uv = np.resize(np.float32([[0, 0], [0.3, 0.2], [1e-3, 2e-3]]), (len(face), 2))
        surface.evaluate(face, uv, derivatives=2).normals  # noqa: B018
        surface.evaluate(
            device.array(np.int32([-1, 10**6, 0])), device.array(np.float32([[0, 0], [0, 0], [np.nan, 9]]))
        )
        surface.stencils(face[-9:], uv[-9:]).du @ cage.points  # on a fan, some are in a high-valence patch
        if cage.attributes:
            surface.evaluate(face, uv, attribute="uv")

    cube = sl.shapes.cube(edits=[sl.SharpnessEdit(1, corners={0: 2}), sl.HoleEdit(1, [3])])
    cube.subdivide(3, device=device).faces  # noqa: B018
    for scheme, faces in ("catmull-clark", [[0, 1, 2, 3]]), ("loop", [[0, 1, 2]]):  # deep enough for inner rows
        refiner = sl.Refiner(sl.Mesh(cube.points[:4], faces, scheme=scheme), 4, device=device)
        refiner.transposed(np.ones((refiner.vertex_count, 3), np.float32))
    sl.Refiner(cube, 2, device=device)(device.array(np.ones((2, 8, 14), np.float32))[..., ::2])
    sl.StencilTable(np.ones((2, 300)), device=device) @ np.ones((300, 3))


def use_transposed_evaluation(device):
    for cage in cages():
        topology = topology_of(sl.LimitSurface(cage, device=device))
        face = np.r_[np.arange(-1, topology.ptex.count).repeat(3)[-30:], [0] * 40, -1]
        uv = np.resize(np.float32([[0, 0], [0.3, 0.2], [1e-3, 2e-3]]), (len(face), 2))
        at = checked_coordinates(topology.ptex, face, uv)
        for attribute in None, *cage.attributes:
            gradient = np.ones((2, len(face), cage.values(attribute).shape[1]), np.float32)
            TransposedEvaluation(topology, at, np.float32, attribute)({"points": gradient, "duv": gradient})
        higher_derivative(topology.polynomials(np.stack([cage.points] * 2)), at, "duuv", (2,))


def use_tessellation(device):
    sheet = sl.shapes.grid(1, attributes={"uv": np.eye(4, 2)})
    surface = sl.LimitSurface(sheet, device=device)
    surface.tessellate(tolerance=0.1, displacement=sl.Texture(np.ones((2, 3, 3))))
    surface.tessellate(1, displacement=lambda points, normals: points[:, 0])
    survey.NODES = 0  # so that the guess is poor, and triangles are split
    with_pole = sl.Mesh(np.eye(4, 3), [[0, 1, 3, 3], [1, 2, 3, 3]])
    for cage in sl.shapes.cone(3, creases={(0, 1): 10}, holes=[0]), sl.shapes.tetrahedron(scheme="loop"), with_pole:
        mesh = sl.LimitSurface(cage, device=device).tessellate(tolerance=np.linspace(0.005, 0.05, len(cage.points)))
        assert len(mesh.parents) == len(mesh.faces)


def use_integrals(device):
    twisted = sl.Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 5], [0, 1, 0]], [[0, 1, 2, 3]], scheme="bilinear")
    holes = sl.shapes.tetrahedron(scheme="loop", holes=[1, 2, 3])
    for cage in twisted, holes:
        surface = sl.LimitSurface(cage.replace(points=cage.points.astype(np.float32)), device=device)
        surface.quadrature()
        surface.mass_matrix()
        surface.stiffness_matrix()
        centroid_gradient(geometry_of(surface))
    sl.LimitSurface(twisted, device=device).replace(points=np.stack([twisted.points] * 2)).area()


def use_fitting(device):
    pairs._LEAST_SITES = 0
    newton._MOST_ROUNDS = 2
    newton._LUMPED_FROM = 8  # so that the first fit is not lumped, and the second is
    rng = np.random.default_rng(0)
    sheet = sl.shapes.grid(2, creases={(1, 4): 0.5})
    points = np.c_[rng.uniform(-1, 0, 24), rng.uniform(-1, 1, 24), np.r_[np.full(23, 0.1), 3]]
    normals, weights, steps = rng.normal(size=(24, 3)), np.arange(24), []
    sl.fit(sheet.replace(points=sheet.points.astype("f4")), points, iterations=2, callback=steps.append, device=device)
    sl.fit(sl.shapes.tetrahedron(scheme="loop"), points, normals, weights, iterations=1, smoothness=9, device=device)
    sl.interpolate(sheet, sheet.points**2, device=device)


def use_queries(device):
    rng, order.SORTED = np.random.default_rng(0), range(2, 99)
    even_sampling._LEAST_CELLS = 100
    cells._LEAST_SPARE_CELLS = 20
    for cage in sl.shapes.cube(creases={(0, 1): 1.5}), sl.shapes.tetrahedron(scheme="loop"):
        surface = sl.LimitSurface(cage.replace(points=cage.points.astype(np.float32)), device=device)
        points = rng.normal(size=(6, 3)).astype(np.float32)
        surface.closest(points, signed=True)
        transforms = np.tile(np.eye(4, dtype=np.float32), (3, 1, 1))
        transforms[:, 0, 3] = [0, 3, 6]
        huge, indices = device.array(np.int32([2**31 - 1])), device.array(np.int32([2, -1, 0, 99]))
        scene = sl.Scene.from_arrays(surface, transforms, indices=indices, count=huge)
        moved = scene.refit(surface.replace(points=2 * surface.cage.points))
        assert (moved.raycast(5 * points, -points).instance >= 0).all()

    runtime = runtime_of(device)
    runtime.tuning = replace(runtime.tuning, most_query_bytes=0)  # so that nothing is stored
    creased = sl.LimitSurface(sl.shapes.cube(creases={(0, 1): 2.5}), device=device)
    creased.closest(points[:2])
    creased.control_points([0, -1, len(creased.patches) - 1])
    creased.replace(points=np.stack([creased.cage.points] * 2)).evaluate(*creased.sample(30))


def main(kind, fault=None):
    device = sl.device("oclgrind")
    device.kind = kind
    column = tuning.tuning_for(kind)
    small_tiles = {"tile_bytes": 2048 if kind == "cpu" else 512}  # so that short rows take every kind of pass
    sorts = {name: getattr(column, name)._replace(**small_tiles) for name in ("small_sort", "large_sort")}
    few_cells = {"spare_cells": 0, "most_ring_pieces": 0, "least_query_rings": 1}
    few_cells |= {"least_cells_to_sort_rays": 0, "least_cells_to_sort_points": 0}
    few_rings = {"stored_rings": 1}
    small_blocks = {"scan_run": 16, "scan_group": min(column.scan_group, 8)}
    small = {"most_keys_in_small_sort": 1200} | sorts | few_cells | few_rings | small_blocks
    if kind == "cpu":
        small["points_for_sized_transpose"] = 100
    setattr(tuning, kind.upper(), replace(column, **small))
    # The pool rounds sizes up, which would hide an access just past the end.
    runtime_of(device).memory.buffer = lambda nbytes: cl.Buffer(device.context, cl.mem_flags.READ_WRITE, nbytes or 1)
    if fault:
        device.compile(FAULTY[fault]).f(4, device.array(np.zeros(4, np.int32)))
        device.synchronize()
        return
    with sl.profile() as profile:
        for name, use in globals().items():
            if name.startswith("use_"):
                use(device)
    print(json.dumps(list(profile.totals())))


if __name__ == "__main__":
    main(*sys.argv[1:])
