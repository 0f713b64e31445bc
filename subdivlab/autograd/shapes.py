"""Gradients for the kernel's normals and curvatures, through the derivatives of the surface: its *jet*."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from subdivlab.limit.launch import CURVATURES
from subdivlab.limit.samples import Later

_LEAST_AREA = 16  # rounding errors, as in kernels/evaluate.cl
_LEAST_COSINE = 0.999  # between the kernel's normal and du × dv, if that is where the normal came from


def shapes_as_tensors(values: Later, jet: Callable[[], dict[str, Any]]) -> Later:
    """`values`, giving tensors. They have gradients if those are being recorded now, whenever they are read."""
    import torch

    inferring, recording = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def later(names: Iterable[str]) -> dict[str, Any]:
        with torch.inference_mode(inferring), torch.set_grad_enabled(recording):
            return _with_gradients(values({"normals", *names}), jet())

    return later


def _with_gradients(values: dict[str, Any], jet: dict[str, Any]) -> dict[str, Any]:
    """The kernel's normals and curvatures as tensors, with the gradients of their formulas in the jet.

    Where du and dv span no plane, the kernel takes the shape from nearby, and there is no gradient.
    """
    import torch

    cross = torch.linalg.cross
    results = {name: torch.as_tensor(array, device=jet["du"].device) for name, array in values.items()}
    size = torch.maximum(jet["du"].abs(), jet["dv"].abs()).amax(-1, keepdim=True).detach()
    spanned = cross(jet["du"] / size, jet["dv"] / size).detach()
    least = _LEAST_AREA * torch.finfo(size.dtype).eps + _LEAST_COSINE * spanned.norm(dim=-1)
    sound = (_dot(spanned, results["normals"]) > least)[..., None]
    flat = dict(zip(("du", "dv"), torch.eye(3).to(size), strict=False))
    size = size.where(sound, 1)
    du, dv, *seconds = ((jet[name] / size).where(sound, flat.get(name, 0)) for name in list(jet)[1:])

    area = cross(du, dv).norm(dim=-1)
    normals = cross(du, dv) / area[..., None]
    formulas = {"normals": normals}
    if seconds:
        e, f, g = (_dot(a, b) / area for a, b in ((du, du), (du, dv), (dv, dv)))
        uu, uv, vv = (-_dot(second, normals) / area for second in seconds)
        mean = (e * vv + g * uu) / 2 - f * uv
        gaussian = uu * vv - uv**2
        spread = (mean**2 - gaussian).clamp(min=torch.finfo(size.dtype).tiny).sqrt()
        curvatures = (
            mean / size[..., 0],
            gaussian / size[..., 0] ** 2,
            torch.stack([mean + spread, mean - spread], -1) / size,
        )
        formulas |= zip(CURVATURES, curvatures, strict=True)
    return {name: value + (formulas[name] - formulas[name].detach()) for name, value in results.items()}


def _dot(a: Any, b: Any) -> Any:
    """Not `vecdot` or a matrix product, which `torch.autocast` rounds to 16 bits, in backward passes too."""
    return (a * b).sum(-1)
