"""Gradients of normals and curvatures.

Their values come from the evaluation kernel, so that tensors and arrays agree exactly. Their gradients come from the
textbook formulas in the *jet*, which is the point and its derivatives by u and v.
"""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import torch

from subdivlab.compute.call import AnyArray
from subdivlab.limit.results import Deferred

Jet: TypeAlias = dict[str, torch.Tensor]

_LEAST_AREA = 16  # of |du × dv|, in rounding errors
_LEAST_COSINE = 0.999  # between the kernel's normal and du × dv, if that is where the normal came from

# The derivatives of the plane z = 0. They stand in where a sample has no gradient, so that no formula divides by zero.
_PLANE = {"du": (1, 0, 0), "dv": (0, 1, 0), "duu": (0, 0, 0), "duv": (0, 0, 0), "dvv": (0, 0, 0)}


def deferred_with_gradients(values_of: Deferred, make_jet: Callable[[], Jet]) -> Deferred:
    """Like `values_of`, but giving tensors. Whenever they are read, they have gradients if those are recorded now."""
    inferring = torch.is_inference_mode_enabled()
    recording = torch.is_grad_enabled()

    def tensors_of(names: Iterable[str]) -> dict[str, torch.Tensor]:
        with torch.inference_mode(inferring), torch.set_grad_enabled(recording):
            return _with_gradients(values_of({"normals", *names}), make_jet())

    return tensors_of


def _with_gradients(values: dict[str, AnyArray], jet: Jet) -> dict[str, torch.Tensor]:
    """The kernel's normals and curvatures as tensors, with the gradients of their formulas."""
    results = {name: torch.as_tensor(array, device=jet["du"].device) for name, array in values.items()}

    # Each sample's derivatives are scaled to about 1, so that their products neither overflow nor vanish.
    scale = torch.maximum(jet["du"].abs(), jet["dv"].abs()).amax(-1, keepdim=True).detach()
    smooth = _spans_the_tangent_plane(jet["du"] / scale, jet["dv"] / scale, results["normals"])[..., None]
    scale = scale.where(smooth, 1)
    scaled = {
        name: (jet[name] / scale).where(smooth, scale.new_tensor(stand_in))
        for name, stand_in in _PLANE.items()
        if name in jet
    }

    formulas = _formulas(scaled, scale)
    # The difference is zero, and has the formula's gradient.
    return {name: value + (formulas[name] - formulas[name].detach()) for name, value in results.items()}


def _spans_the_tangent_plane(du: torch.Tensor, dv: torch.Tensor, normals: torch.Tensor) -> torch.Tensor:
    """Where the kernel's normal is along du × dv. Elsewhere it was taken from nearby, and has no gradient."""
    spanned = torch.linalg.cross(du, dv).detach()
    least = _LEAST_AREA * torch.finfo(du.dtype).eps + _LEAST_COSINE * spanned.norm(dim=-1)
    return _dot(spanned, normals) > least


def _formulas(jet: Jet, scale: torch.Tensor) -> dict[str, torch.Tensor]:
    """The normals, and given second derivatives the curvatures, from a jet that was divided by (..., 1) `scale`."""
    du = jet["du"]
    dv = jet["dv"]
    area = torch.linalg.cross(du, dv).norm(dim=-1)
    normals = torch.linalg.cross(du, dv) / area[..., None]
    if "duu" not in jet:
        return {"normals": normals}

    # The two fundamental forms, each divided by the area, which is √(EG − F²). The second is negated, so that a sphere
    # with outward normals has a positive curvature.
    first_uu = _dot(du, du) / area
    first_uv = _dot(du, dv) / area
    first_vv = _dot(dv, dv) / area
    second_uu = -_dot(jet["duu"], normals) / area
    second_uv = -_dot(jet["duv"], normals) / area
    second_vv = -_dot(jet["dvv"], normals) / area

    mean = (first_uu * second_vv + first_vv * second_uu) / 2 - first_uv * second_uv
    gaussian = second_uu * second_vv - second_uv**2
    # The root has no derivative at zero, which is where the principal curvatures are equal.
    half_difference = (mean**2 - gaussian).clamp(min=torch.finfo(scale.dtype).tiny).sqrt()
    return {
        "normals": normals,
        "mean_curvature": mean / scale[..., 0],
        "gaussian_curvature": gaussian / scale[..., 0] ** 2,
        "principal_curvatures": torch.stack([mean + half_difference, mean - half_difference], -1) / scale,
    }


def _dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Not `vecdot` or a matrix product, which `torch.autocast` rounds to 16 bits, in backward passes too."""
    return (a * b).sum(-1)
