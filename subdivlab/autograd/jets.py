"""Limit evaluation and its transpose, as nodes of PyTorch's graph.

A *jet* is the value of some data at samples, with its derivatives by u and v, each under its name. It is affine in the
data, and its derivative by `uv` is the jet of the next order. The same holds for the transpose. So the derivatives of
either node are made of the two nodes again, to any order.

Here `face` is (n,), `uv` is (n, 2), the data is (*frames, vertices, width), and a result is (*frames, n, width).
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import torch

from subdivlab.autograd import crossing
from subdivlab.autograd.batching import Axes, batch_first, in_turns, is_batched
from subdivlab.autograd.node import Node
from subdivlab.autograd.tangents import nestable
from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray
from subdivlab.limit.coordinates import checked_coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.higher_derivatives import higher_derivative
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.results import POINT_RESULTS, times_by_u_and_v
from subdivlab.limit.surface import LimitSurface, geometry_of, plain_surface_at, topology_of
from subdivlab.limit.topology import LimitTopology
from subdivlab.limit.transposed import TransposedEvaluation
from subdivlab.mesh.mesh import linear_part
from subdivlab.tensors import untraced

Jet: TypeAlias = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Field:
    """What is evaluated: a surface's points, or one of its attributes. Data of None stands for its own values."""

    surface: LimitSurface
    attribute: str | None = None
    is_linear: bool = False  # whether the values of the cage's edits count as zero

    @property
    def linear(self) -> Field:
        """The field that takes changes of the data to changes of the jet."""
        return replace(self, is_linear=True)

    def polynomials(self, data: AnyArray | None) -> Polynomials:
        """The patches of some data."""
        topology = topology_of(self.surface)
        if self.attribute is None and not self.is_linear:
            return geometry_of(plain_surface_at(self.surface, data)).polynomials
        if data is None:
            assert self.attribute is not None
            return topology.attribute_polynomials(self.attribute)
        if self.is_linear and topology.cage.value_edits(self.attribute):
            topology = _with_zero_edits(topology)
        return topology.polynomials(data, self.attribute)

    def frame_shape(self, data_shape: tuple[int, ...] | None) -> tuple[int, ...]:
        """The leading axes of the results."""
        if data_shape is not None:
            return data_shape[:-2]
        return geometry_of(self.surface).frame_shape if self.attribute is None else ()


def jet_at(field: Field, data: torch.Tensor | None, face: torch.Tensor, uv: torch.Tensor, names: Iterable[str]) -> Jet:
    """Some derivatives by name. If `data` and `uv` are detached, the names may be of normals and curvatures too."""
    request = _Request(field, tuple(names))
    return dict(zip(request.names, _Evaluate.apply(request, data, face, uv), strict=True))


def gradient_of_data(field: Field, face: torch.Tensor, uv: torch.Tensor, gradients: Jet) -> torch.Tensor:
    """From the gradients of a jet to that of the data, with `uv` held still."""
    return _Transpose.apply(_Request(field.linear, tuple(gradients)), face, uv, *gradients.values())[0]


def change_of_jet(
    field: Field, change: torch.Tensor, face: torch.Tensor, uv: torch.Tensor, names: Iterable[str]
) -> Jet:
    """From a change of the data to that of a jet, with `uv` held still. It is zero at misses and in holes."""
    return {name: _or_zero(each) for name, each in jet_at(field.linear, change, face, uv, names).items()}


@memoized
def _with_zero_edits(topology: LimitTopology) -> LimitTopology:
    return LimitTopology(linear_part(topology.cage), topology.device)


@dataclass(frozen=True)
class _Request:
    """All that a node knows besides its tensors."""

    field: Field
    names: tuple[str, ...]

    def evaluate(self, data: AnyArray | None, face: AnyArray, uv: AnyArray) -> list[AnyArray]:
        at = checked_coordinates(topology_of(self.field.surface).ptex, face, uv)
        polynomials = self.field.polynomials(data)
        frame_shape = self.field.frame_shape(None if data is None else data.shape)
        usual = dict.fromkeys(name for name in self.names if name in POINT_RESULTS)
        results = evaluate(polynomials, at, usual, (polynomials.width,), frame_shape) if usual else {}
        return [
            results[name] if name in usual else higher_derivative(polynomials, at, name, frame_shape)
            for name in self.names
        ]

    def transpose(self, face: AnyArray, uv: AnyArray, *gradients: AnyArray) -> list[AnyArray]:
        topology = topology_of(self.field.surface)
        at = checked_coordinates(topology.ptex, face, uv)
        way_back = TransposedEvaluation(topology, at, gradients[0].dtype, self.field.attribute)
        return [way_back(dict(zip(self.names, gradients, strict=True)))]


class _Evaluate(Node):
    """From the data, `face` and `uv` to a jet."""

    @staticmethod
    def forward(request: _Request, *tensors: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        return tuple(crossing.on_arrays(request.evaluate, tensors, request.field.surface.device))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _keep(context, inputs)

    @staticmethod
    @untraced  # since a compiled function may call `backward()`
    def backward(context: Any, *outer: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        field = context.request.field
        data, face, uv = context.saved_tensors
        _, data_wanted, _, uv_wanted = context.needs_input_grad
        gradients = _given(context.request.names, outer)
        of_data = gradient_of_data(field, face, uv, gradients) if gradients and data_wanted else None
        of_uv = _gradient_of_uv(field, data, face, uv, gradients) if gradients and uv_wanted else None
        return None, of_data, None, of_uv

    @staticmethod
    @nestable
    def jvp(context: Any, saved: list[Any], _: None, *changes: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        field, names = context.request.field, context.request.names
        data, face, uv = saved
        data_change, _, uv_change = changes
        total = {} if data_change is None else change_of_jet(field, data_change, face, uv, names)
        if uv_change is not None:
            slopes = jet_at(field, data, face, uv, _next_names(names))
            for name in names:
                for axis, next_name in enumerate(_next_names([name])):
                    add_to(total, name, _product(slopes[next_name], uv_change[:, axis, None]))
        return tuple(total[name] for name in names)

    @staticmethod
    def vmap(info: Any, axes: Axes, request: _Request, data: Any, face: Any, uv: Any) -> tuple[Any, int]:
        _, data_axis, face_axis, uv_axis = axes
        size = info.batch_size
        if not is_batched([face_axis, uv_axis]):  # more frames
            return _Evaluate.apply(request, batch_first(data, data_axis, size), face, uv), 0
        if data_axis is not None:
            return in_turns(partial(_Evaluate.apply, request), [data, face, uv], axes[1:], size), 0
        face = batch_first(face, face_axis, size)  # more samples
        uv = batch_first(uv, uv_axis, size)
        sample_axis = len(request.field.frame_shape(None if data is None else data.shape))
        results = _Evaluate.apply(request, data, face.flatten(), uv.flatten(0, 1))
        return tuple(result.unflatten(sample_axis, face.shape) for result in results), sample_axis


class _Transpose(Node):
    """From `face`, `uv` and the gradients of a jet to the gradient of the data."""

    @staticmethod
    def forward(request: _Request, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(crossing.on_arrays(request.transpose, tensors, request.field.surface.device))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _keep(context, inputs)

    @staticmethod
    @untraced
    def backward(context: Any, outer: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        field, names = context.request.field, context.request.names
        face, uv, *gradients = context.saved_tensors
        if outer is None:
            return (None,) * len(context.needs_input_grad)
        _, _, uv_wanted, *_ = context.needs_input_grad
        of_uv = _gradient_of_uv(field, outer, face, uv, _given(names, gradients)) if uv_wanted else None
        return None, None, of_uv, *change_of_jet(field, outer, face, uv, names).values()

    @staticmethod
    @nestable
    def jvp(context: Any, saved: list[Any], _: None, *changes: torch.Tensor | None) -> tuple[torch.Tensor]:
        field, names = context.request.field, context.request.names
        face, uv, *gradients = saved
        _, uv_change, *gradient_changes = changes
        total = _given(names, gradient_changes)
        if uv_change is not None:
            for name, gradient in zip(names, gradients, strict=True):
                for axis, next_name in enumerate(_next_names([name])):
                    add_to(total, next_name, gradient * uv_change[:, axis, None].to(gradient.dtype))
        return (gradient_of_data(field, face, uv, total),)

    @staticmethod
    def vmap(info: Any, axes: Axes, request: _Request, face: Any, uv: Any, *gradients: Any) -> tuple[Any, int]:
        _, face_axis, uv_axis, *gradient_axes = axes
        size = info.batch_size
        if is_batched([face_axis, uv_axis]):
            return in_turns(partial(_Transpose.apply, request), [face, uv, *gradients], axes[1:], size), 0
        frames = [batch_first(each, axis, size) for each, axis in zip(gradients, gradient_axes, strict=True)]
        return _Transpose.apply(request, face, uv, *frames), 0


def _keep(context: Any, inputs: tuple[Any, ...]) -> None:
    context.request, *tensors = inputs
    context.save_for_backward(*tensors)
    context.save_for_forward(*tensors)
    context.set_materialize_grads(False)  # an unused result then has None as its gradient, and costs nothing


def _gradient_of_uv(
    field: Field, data: torch.Tensor | None, face: torch.Tensor, uv: torch.Tensor, gradients: Jet
) -> torch.Tensor:
    """From the gradients of a jet to that of `uv`, which all frames share."""
    slopes = jet_at(field, data, face, uv, _next_names(gradients))
    total: Jet = {}
    for name, gradient in gradients.items():
        for axis, next_name in zip("uv", _next_names([name]), strict=True):
            add_to(total, axis, _product(slopes[next_name], gradient))
    in_frames = torch.stack([total["u"].sum(-1), total["v"].sum(-1)], -1)
    return in_frames.sum_to_size(uv.shape)


def _next_names(names: Iterable[str]) -> list[str]:
    """The names of the derivatives by u and by v of each of some results, with none twice."""
    orders = [times_by_u_and_v(name) for name in names]
    following = (pair for by_u, by_v in orders for pair in ((by_u + 1, by_v), (by_u, by_v + 1)))
    return list(dict.fromkeys("d" + "u" * by_u + "v" * by_v for by_u, by_v in following))


def _product(derivative: torch.Tensor, factor: torch.Tensor) -> torch.Tensor:
    """Zero at misses and in holes, where the derivative is NaN and the factor may be too. So are its own gradients."""
    is_missing = derivative.isnan()
    return torch.where(is_missing, 0, derivative) * torch.where(is_missing, 0, factor.to(derivative.dtype))


def _or_zero(tensor: torch.Tensor) -> torch.Tensor:
    return torch.where(tensor.isnan(), 0, tensor)


def _given(names: Iterable[str], tensors: Iterable[torch.Tensor | None]) -> Jet:
    return {name: tensor for name, tensor in zip(names, tensors, strict=True) if tensor is not None}


def add_to(total: Jet, name: str, term: torch.Tensor) -> None:
    """Add a term to one entry of a sum, in which a missing entry is zero."""
    total[name] = total[name] + term if name in total else term
