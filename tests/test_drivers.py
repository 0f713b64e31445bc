"""Drivers that allow less than the usual ones, and finding the `cpu` extra's."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.compute import drivers
from tests.conftest import missing
from tests.twins import twin

BOX_TOP = 68 / 81  # the limit of a cube at the middle of a face


def use_everything(device):
    """One call of each kind in float32, checked against closed forms."""
    cube = sl.shapes.cube()
    cube = cube.replace(points=cube.points.astype(np.float32))
    close = {"rtol": 0, "atol": 1e-5}

    assert (sl.StencilTable(np.ones((2, 300), np.float32), device=device) @ np.ones(300, np.float32) == 300).all()
    keys = np.random.default_rng(0).random(20_000, np.float32)
    assert_array_equal(sl.bitonic_sort(keys, device=device), np.sort(keys))
    rows = [device.empty((300, 3)) for _ in range(2)]
    device.fill_many([(rows[0], [1, 2, 3]), (rows[1], 0)])
    device.copy(rows[1], rows[0])
    assert (device.read(rows[1]) == [1, 2, 3]).all()

    large = device.array(np.zeros(10**7, np.float32))  # more than a CPU's work-items do in 65,535 rounds
    device.fill(large, 1)
    assert device.read(large).all()

    fine = cube.subdivide(6, device=device)
    assert_allclose(np.abs(fine.points[:8]), 0.5, rtol=0, atol=1e-3)
    assert_allclose(np.abs(fine.points[fine.faces]).max(), BOX_TOP, rtol=0, atol=1e-3)
    assert_allclose(sl.Refiner(cube, 2, device=device).transposed(np.ones(98, np.float32)), 98 / 8, **close)

    surface = sl.LimitSurface(cube, device=device)
    at = surface.evaluate(np.arange(300) % 6, np.float32([0.5, 0.5]))
    assert_allclose(np.abs(at.points).max(axis=1), BOX_TOP, **close)
    above = np.tile(np.float32([0, 0, 3]), (300, 1))
    assert_allclose(surface.closest(above).distance, 3 - BOX_TOP, **close)
    assert_allclose(sl.Scene([sl.Instance(surface)]).raycast(above, -above / 3).t, 3 - BOX_TOP, **close)

    assert_allclose(sl.interpolate(cube, device=device).points, 2 * cube.points, **close)
    larger = 1.1 * surface.tessellate(2).points
    assert_allclose(sl.fit(cube, larger, device=device).points, 1.1 * cube.points, rtol=0, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "limit"), [("cpu", 32), ("gpu", 32), ("gpu", 7)])
def test_no_work_group_is_larger_than_its_kernel_allows(device, monkeypatch, kind, limit):
    """As on a strict driver, whose kernels allow far fewer work-items than the device does."""
    reported, enqueue, groups = cl.Kernel.get_work_group_info, cl.enqueue_nd_range_kernel, []

    def limited(kernel, what, handle):
        return limit if what == cl.kernel_work_group_info.WORK_GROUP_SIZE else reported(kernel, what, handle)

    def noted(queue, kernel, size, group, **options):
        groups.append(np.prod(group))
        return enqueue(queue, kernel, size, group, **options)

    monkeypatch.setattr(cl.Kernel, "get_work_group_info", limited)
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", noted)
    use_everything(twin.__wrapped__(device, kind))
    assert 1 < max(groups) <= limit


@pytest.mark.slow
@pytest.mark.once
def test_rusticl_gives_right_results():
    """Mesa's driver is a third compiler. It has no float64, allows small work-groups, and cuts long loops short."""
    if not Path("/etc/OpenCL/vendors/rusticl.icd").exists():
        missing("Rusticl is not installed (Debian: mesa-opencl-icd)")
    code = "import subdivlab as sl, tests.test_drivers as t; t.use_everything(sl.device('rusticl'))"
    environment = os.environ | {"RUSTICL_ENABLE": "llvmpipe"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.fixture
def install_extra(tmp_path, monkeypatch):
    def install(packages, library):
        (tmp_path / packages / "intel_opencl_rt-2026.1.dist-info").mkdir(parents=True)
        (tmp_path / library).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / library).touch()
        monkeypatch.setattr(sys, "path", [str(tmp_path / "no such folder"), str(tmp_path / packages)])
        monkeypatch.setenv("OCL_ICD_FILENAMES", "other.so")
        return tmp_path / library

    return install


@pytest.mark.parametrize(
    ("packages", "library"),
    [
        (".local/lib/python3.11/site-packages", ".local/lib/libintelocl.so"),
        ("usr/local/lib/python3.11/dist-packages", "usr/local/lib/libintelocl.so"),
        ("target", "target/lib/libintelocl.so"),
        ("venv/Lib/site-packages", "venv/Library/bin/intelocl64.dll"),
        ("Roaming/Python/Python311/site-packages", "Roaming/Python/Library/bin/intelocl64.dll"),
    ],
)
def test_the_cpu_extra_is_announced_once_wherever_pip_put_it(install_extra, packages, library):
    path = install_extra(packages, library)
    drivers.announce_cpu_extra()
    drivers.announce_cpu_extra()
    assert os.environ["OCL_ICD_FILENAMES"].split(os.pathsep) == ["other.so", str(path)]


def test_an_installed_driver_that_does_not_load_is_not_to_be_installed_again(install_extra):
    path = install_extra("lib/python3.11/site-packages", "lib/libintelocl.so")
    message = str(drivers.no_driver())
    assert str(path) in message
    assert "pip install" not in message
