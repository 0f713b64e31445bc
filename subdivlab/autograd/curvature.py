"""Gradients of normals and curvatures.

Their values come from the evaluation kernel, so that tensors and arrays agree exactly. Their gradients come from the
textbook formulas in the *jet*, which is the point and its derivatives by u and v.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch

from subdivlab.autograd.differentials import Differential, OnSurface, Term, with_derivatives_of, with_differential
from subdivlab.autograd.jets import Jet
from subdivlab.autograd.vectors import cross, dot, length, or_else, size_of
from subdivlab.limit.results import Deferred

_LEAST_AREA = 16  # of |du × dv|, in rounding errors
_LEAST_COSINE = 0.999  # between the kernel's normal and du × dv, if that is where the normal came from

# The derivatives of the plane z = 0. They stand in where a sample has no gradient, so that no formula divides by zero.
_PLANE = {"du": (1, 0, 0), "dv": (0, 1, 0), "duu": (0, 0, 0), "duv": (0, 0, 0), "dvv": (0, 0, 0)}


class ScaledJet(NamedTuple):
    """The derivatives of a jet divided by `scale`, so that du and dv are about 1. Those not `defined` are a plane's."""

    defined: torch.Tensor
    scale: torch.Tensor
    jet: Jet


def scaled_jet(jet: Jet, defined: torch.Tensor) -> ScaledJet:
    """The samples that stay `defined` also have a du or a dv."""
    scale = size_of(jet["du"], jet["dv"])
    defined = defined & (scale > 0)
    scale = scale.where(defined, 1)
    scaled = {name: or_else(defined, jet[name], stand_in) / scale for name, stand_in in _PLANE.items() if name in jet}
    return ScaledJet(defined, scale, scaled)


def deferred_with_gradients(values_of: Callable[[Sequence[str]], Jet], make_jet: Callable[[], Jet]) -> Deferred:
    """Like `values_of`, but with gradients. Whenever the results are read, they have those if they are recorded now."""
    inferring = torch.is_inference_mode_enabled()
    recording = torch.is_grad_enabled()

    def tensors_of(names: Iterable[str]) -> Jet:
        curvatures = sorted(set(names) - {"normals"})
        with torch.inference_mode(inferring), torch.set_grad_enabled(recording):
            values = values_of(["normals", *curvatures])
            jet = make_jet()
            formulas = _curvatures(_where_smooth(jet, values["normals"])) if curvatures else {}
            results = {name: with_derivatives_of(formulas[name], values[name]) for name in curvatures}
            return results | {"normals": normals_with_gradients(values["normals"], jet)}

    return tensors_of


def normals_with_gradients(normals: torch.Tensor, jet: Jet) -> torch.Tensor:
    """A kernel's normals, as functions of the jet's du and dv."""
    return with_differential(normals, _differential_of_normals, du=jet["du"], dv=jet["dv"])


def _differential_of_normals(
    normals: torch.Tensor, _: Sequence[OnSurface], du: torch.Tensor, dv: torch.Tensor
) -> Differential:
    """The normal n stays at right angles to du, so dn · du = −n · d(du), and likewise for dv."""
    defined, scale, jet = _where_smooth({"du": du, "dv": dv}, normals)
    normals = or_else(defined, normals, (0, 0, 1))
    area = dot(cross(jet["du"], jet["dv"]), normals) * scale
    # These directions are the dual basis of du and dv, negated.
    terms = [
        Term(cross(normals, jet["dv"]) / area, {"du": normals}),
        Term(cross(jet["du"], normals) / area, {"dv": normals}),
    ]
    return Differential(defined, terms)


def _where_smooth(jet: Jet, normals: torch.Tensor) -> ScaledJet:
    """Defined where the kernel's normal is along du × dv. Elsewhere it was taken from nearby, and has no gradient."""
    scale = size_of(jet["du"], jet["dv"])
    spanned = cross(jet["du"].detach() / scale, jet["dv"].detach() / scale)
    least = _LEAST_AREA * torch.finfo(scale.dtype).eps + _LEAST_COSINE * length(spanned)
    return scaled_jet(jet, dot(spanned, normals.detach()) > least)


def _curvatures(scaled: ScaledJet) -> Jet:
    _, scale, jet = scaled
    du = jet["du"]
    dv = jet["dv"]
    area = length(cross(du, dv))
    normals = cross(du, dv) / area

    # The two fundamental forms, each divided by the area, which is √(EG − F²). The second is negated, so that a sphere
    # with outward normals has a positive curvature.
    first_uu = dot(du, du) / area
    first_uv = dot(du, dv) / area
    first_vv = dot(dv, dv) / area
    second_uu = -dot(jet["duu"], normals) / area
    second_uv = -dot(jet["duv"], normals) / area
    second_vv = -dot(jet["dvv"], normals) / area

    mean = (first_uu * second_vv + first_vv * second_uu) / 2 - first_uv * second_uv
    gaussian = second_uu * second_vv - second_uv**2
    # The root has no derivative at zero, which is where the principal curvatures are equal.
    half_difference = (mean**2 - gaussian).clamp(min=torch.finfo(scale.dtype).tiny).sqrt()
    return {
        "mean_curvature": (mean / scale)[..., 0],
        "gaussian_curvature": (gaussian / scale**2)[..., 0],
        "principal_curvatures": torch.cat([mean + half_difference, mean - half_difference], -1) / scale,
    }
