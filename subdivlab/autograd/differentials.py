"""Giving derivatives to a result that a kernel has computed already.

The caller states the result's differential, as a sum of *terms*. A term moves the result along one `direction`, at a
rate that is linear in the changes of some inputs:

    d result  =  Σ  direction · (Σ  weights[name] · d input[name])

Read forward, that takes tangents to the result. Read backward, it takes gradients to the inputs. It is worked out only
when it is needed, and from tensors that have derivatives themselves, so that those of any order are right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch

from subdivlab.autograd.jets import Field, Jet, add_to, change_of_jet, gradient_of_data, jet_at
from subdivlab.autograd.node import Node
from subdivlab.autograd.tangents import nestable
from subdivlab.autograd.vectors import dot
from subdivlab.limit.launch import DERIVATIVES
from subdivlab.tensors import untraced


class OnSurface(NamedTuple):
    """The results that lie on one surface. The others have a face of -1."""

    field: Field
    data: torch.Tensor | None
    face: torch.Tensor


class Term(NamedTuple):
    """Weights under a name such as "points" or "du" are for the change of the surfaces' jet, with `uv` held still."""

    direction: torch.Tensor
    weights: Mapping[str, torch.Tensor]


class Differential(NamedTuple):
    """A result that is not `defined` has no derivatives. Its terms must be finite all the same."""

    defined: torch.Tensor
    terms: Sequence[Term]
    uv: torch.Tensor | None = None  # where the jet is, if there are surfaces


# From the result, the surfaces, and the inputs by name.
Rule: TypeAlias = Callable[..., Differential]


def with_differential(
    value: torch.Tensor, rule: Rule, surfaces: Sequence[OnSurface] = (), **inputs: torch.Tensor
) -> torch.Tensor:
    """A copy of (..., width) `value` with the derivatives that `rule(value, surfaces, **inputs)` states."""
    signature = _Signature(rule, tuple(inputs), tuple(each.field for each in surfaces))
    tensors = [*inputs.values(), *(each.data for each in surfaces), *(each.face for each in surfaces)]
    return _Differentiate.apply(signature, value, *tensors).clone()  # the node keeps its own for the backward pass


def with_derivatives_of(formula: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    """`value`, with the derivatives of a formula that gives the same but for rounding."""
    return value + (formula - formula.detach())


def jet_on(surfaces: Sequence[OnSurface], uv: torch.Tensor, names: Sequence[str]) -> Jet:
    """The jet of each sample on its own surface. It is NaN if there is none."""
    joined: Jet = {}
    for field, data, face in surfaces:
        is_here = face[:, None] >= 0
        for name, result in jet_at(field, data, face, uv, names).items():
            result = result.to(uv.dtype)
            joined[name] = torch.where(is_here, result, joined[name]) if name in joined else result
    return joined


@dataclass(frozen=True)
class _Signature:
    """A node's tensors are the inputs with these `names`, then the data of each field, and then the faces on each."""

    rule: Rule
    names: tuple[str, ...]
    fields: tuple[Field, ...]

    def split(self, items: Sequence[Any]) -> tuple[dict[str, Any], list[OnSurface]]:
        """The inputs and the surfaces, or whatever stands in their places."""
        data_start = len(self.names)
        face_start = data_start + len(self.fields)
        surfaces = map(OnSurface, self.fields, items[data_start:face_start], items[face_start:])
        return dict(zip(self.names, items, strict=False)), list(surfaces)

    def differential(self, result: torch.Tensor, *tensors: Any) -> tuple[Differential, list[OnSurface]]:
        """What the rule states, and the surfaces."""
        inputs, surfaces = self.split(tensors)
        return self.rule(result, surfaces, **inputs), surfaces


class _Differentiate(Node):
    """Passes the value on. Its other inputs only take derivatives."""

    generate_vmap_rule = True

    @staticmethod
    def forward(signature: _Signature, value: torch.Tensor, *tensors: torch.Tensor | None) -> torch.Tensor:
        return value.clone()

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        context.signature, _, *tensors = inputs
        context.save_for_backward(output, *tensors)
        context.save_for_forward(output, *tensors)
        context.set_materialize_grads(False)

    @staticmethod
    @untraced  # since a compiled function may call `backward()`
    def backward(context: Any, outer: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if outer is None:
            return (None,) * len(context.needs_input_grad)
        differential, surfaces = context.signature.differential(*context.saved_tensors)
        inputs_wanted, surfaces_wanted = context.signature.split(context.needs_input_grad[2:])
        outer = torch.where(differential.defined, outer, 0)
        gradients: Jet = {}
        for direction, weights in differential.terms:
            rate = dot(outer, direction)
            for name, weight in weights.items():
                if inputs_wanted.get(name, True):
                    add_to(gradients, name, rate * weight)

        of_jet = {name: gradient for name, gradient in gradients.items() if name not in inputs_wanted}
        of_data = [
            gradient_of_data(surface.field, surface.face, differential.uv, of_jet) if wanted.data else None
            for surface, wanted in zip(surfaces, surfaces_wanted, strict=True)
        ]
        return None, None, *map(gradients.get, inputs_wanted), *of_data, *(None for _ in surfaces)

    @staticmethod
    @nestable
    def jvp(context: Any, saved: list[Any], *tangents: torch.Tensor | None) -> torch.Tensor:
        differential, surfaces = context.signature.differential(*saved)
        input_changes, surface_changes = context.signature.split(tangents[2:])
        changes = {name: change for name, change in input_changes.items() if change is not None}
        for surface, change in zip(surfaces, surface_changes, strict=True):
            if change.data is not None:
                names = _jet_names(differential.terms)
                of_jet = change_of_jet(surface.field, change.data, surface.face, differential.uv, names)
                for name, part in of_jet.items():
                    add_to(changes, name, part)

        total = torch.zeros_like(saved[0])
        for direction, weights in differential.terms:
            for name in (name for name in weights if name in changes):
                change = torch.where(differential.defined, changes[name], 0)
                total = total + direction * dot(weights[name], change.to(total.dtype))
        return total


def _jet_names(terms: Iterable[Term]) -> list[str]:
    named = {name for term in terms for name in term.weights}
    return [name for name in DERIVATIVES if name in named]
