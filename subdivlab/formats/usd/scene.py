"""What a renderer would draw of a stage, and where."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pxr import Pcp, Usd, UsdGeom, UsdLux

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import joining
from subdivlab.formats.labels import all_different
from subdivlab.formats.usd.names import object_name_of
from subdivlab.mesh.arrays import Reals

_DEEPEST_NESTING = 32  # of PointInstancers. One that is its own prototype would never end
_DRAWN_PURPOSES = ("default", "render")
_PROTOTYPE_PRIMS = Usd.TraverseInstanceProxies(Usd.PrimIsActive)  # which are often kept under an `over` or a `class`
_MATERIAL_SCOPES = ("looks", "materials", "_materials", "mtl")  # as Omniverse, Houdini, Blender and Maya name them
_HARMLESS_ERRORS = (Pcp.ErrorInvalidSublayerOffset, Pcp.ErrorInvalidReferenceOffset)


class Placement(NamedTuple):
    """One copy of a prim that has points."""

    prim: Any
    matrix: Reals  # to world space, for column vectors
    instancers: tuple[Any, ...] = ()  # the PointInstancers that made the copy, from the outermost


def placements(stage: Any, time: Any) -> list[Placement]:
    """All that is drawn at a time, in the order of the stage."""
    prims = Usd.PrimRange.Stage(stage, Usd.TraverseInstanceProxies())
    return _placements_in(prims, UsdGeom.XformCache(time), depth=0)


def names_of(placed: list[Placement]) -> list[str]:
    """A different name for each placement. Where prims share one, their parents' names go in front: Lid/mesh_0."""
    prims = {placement.prim.GetPath(): placement.prim for placement in placed}
    words = {path: [*str(path).split("/")[1:-1], object_name_of(prim)] for path, prim in prims.items()}
    names = {path: each[-1] for path, each in words.items()}
    for length in range(2, max(map(len, words.values()), default=0) + 1):
        counts = Counter(names.values())
        names |= {path: "/".join(words[path][-length:]) for path, name in names.items() if counts[name] > 1}
    return all_different(names[placement.prim.GetPath()] for placement in placed)


def lies_under(placement: Placement, name: str) -> bool:
    """Whether a placement's prim, or one above it, has this name or path."""
    paths = [each.GetPath() for each in (placement.prim, *placement.instancers)]
    return any(name in (prefix.name, str(prefix)) for path in paths for prefix in path.GetPrefixes())


def check_nothing_is_missing(stage: Any, time: Any, wanted: list[Placement] | None = None) -> None:
    """Refuse a stage that lacks a file or a prim which might have visible faces, or change the `wanted` ones."""
    for error in stage.GetCompositionErrors():
        path = error.rootSite.path.StripAllVariantSelections().GetPrimPath()
        if isinstance(error, _HARMLESS_ERRORS) or error.rootSite.path.IsPropertyPath():
            continue
        if wanted is not None and not any(_is_at_or_below(placement, path) for placement in wanted):
            continue
        prim = stage.GetPrimAtPath(path)
        if not prim or prim.IsPseudoRoot() or _may_have_visible_faces(prim, time):
            raise MeshError(f"Part of the stage is missing: {error}")


def _placements_in(prims: Any, transforms: Any, depth: int, prototype: Any = None) -> list[Placement]:
    """Within a `prototype`, nothing above it counts, and the matrices lead to the space of its parent."""
    time = transforms.GetTime()
    found: list[Placement] = []
    iterator = iter(prims)
    for count, prim in enumerate(iterator):
        _check_count(count + len(found))
        if _is_invisible(prim, time):
            iterator.PruneChildren()
            continue
        if prim.IsA(UsdGeom.PointInstancer):
            iterator.PruneChildren()  # its prototypes are drawn only as instances
        elif not prim.IsA(UsdGeom.Mesh) and not prim.IsA(UsdGeom.Points):
            continue
        if prototype is None:
            matrix = np.array(transforms.GetLocalToWorldTransform(prim)).T  # USD's act on row vectors
        else:
            matrix = np.array(transforms.ComputeRelativeTransform(prim, prototype.GetParent())[0]).T
        if UsdGeom.Imageable(prim).ComputePurpose() not in _DRAWN_PURPOSES:
            continue
        if prim.IsA(UsdGeom.PointInstancer):
            found += _instances(prim, matrix, transforms, depth + 1)
        else:
            found.append(Placement(prim, matrix))
    return found


def _instances(prim: Any, matrix: Reals, transforms: Any, depth: int) -> Iterator[Placement]:
    if depth > _DEEPEST_NESTING:
        raise MeshError(f"{prim.GetPath()}: PointInstancers may be nested {_DEEPEST_NESTING} deep at most.")
    time = transforms.GetTime()
    instancer = UsdGeom.PointInstancer(prim)
    choices = np.array(instancer.GetProtoIndicesAttr().Get(time) or (), int)
    _check_count(len(choices))
    if len(choices) == 0:
        return
    matrices = instancer.ComputeInstanceTransformsAtTime(time, time, instancer.ExcludeProtoXform, instancer.IgnoreMask)
    paths = instancer.GetPrototypesRel().GetTargets()
    if len(matrices) != len(choices) or choices.min() < 0 or choices.max() >= len(paths):
        raise MeshError(f"{prim.GetPath()}: Each of its {len(choices):,} instances needs a prototype and a position.")
    mask = instancer.ComputeMaskAtTime(time)  # which is empty if all are shown
    shown = np.flatnonzero(mask) if len(mask) == len(choices) else np.arange(len(choices))

    within = {}  # the placements in each prototype that is used
    total = 0
    for choice, copies in Counter(choices[shown].tolist()).items():
        prototype = prim.GetStage().GetPrimAtPath(paths[choice])
        if not prototype:
            raise MeshError(f"Part of the stage is missing: {prim.GetPath()} has instances of {paths[choice]}.")
        within[choice] = _placements_in(Usd.PrimRange(prototype, _PROTOTYPE_PRIMS), transforms, depth, prototype)
        total += copies * len(within[choice])
        _check_count(total)
    instance_matrices = matrix @ np.array(matrices)[shown].transpose(0, 2, 1)
    for choice, instance_matrix in zip(choices[shown].tolist(), instance_matrices, strict=True):
        for inner in within[choice]:
            yield Placement(inner.prim, instance_matrix @ inner.matrix, (prim, *inner.instancers))


def _check_count(count: int) -> None:
    if count > joining.MOST_OBJECTS:
        raise TooLargeError(f"A stage may have {joining.MOST_OBJECTS:,} prims at most, counting those of instances.")


def _is_invisible(prim: Any, time: Any) -> bool:
    imageable = UsdGeom.Imageable(prim)
    return bool(imageable) and imageable.GetVisibilityAttr().Get(time) == UsdGeom.Tokens.invisible


def _is_at_or_below(placement: Placement, path: Any) -> bool:
    return any(each.GetPath().HasPrefix(path) for each in (placement.prim, *placement.instancers))


def _may_have_visible_faces(prim: Any, time: Any) -> bool:
    """Whether what a prim references could be drawn. With that missing, the prim may not even have a type."""
    if not prim.IsActive() or (prim.IsAbstract() and not _is_in_instancer(prim)):
        return False
    if prim.IsA(UsdGeom.Mesh) and not _is_hidden(prim, time):
        return True
    for path in prim.GetPath().GetPrefixes():
        above = prim.GetStage().GetPrimAtPath(path)
        is_light = above.HasAPI(UsdLux.LightAPI) and not above.IsA(UsdGeom.Mesh)
        is_never_drawn = above.IsA(Usd.Typed) and not above.IsA(UsdGeom.Imageable)  # as materials and animations are
        if is_light or is_never_drawn or above.IsA(UsdGeom.Camera):
            return False
        if not above.IsA(UsdGeom.Xformable) and above.GetName().lower() in _MATERIAL_SCOPES:
            return False
    return not _is_hidden(prim, time) and not _holds_bound_material(prim)


def _is_in_instancer(prim: Any) -> bool:
    stage = prim.GetStage()
    return any(stage.GetPrimAtPath(path).IsA(UsdGeom.PointInstancer) for path in prim.GetPath().GetPrefixes())


def _is_hidden(prim: Any, time: Any) -> bool:
    """A prim with no type has no schema to ask, so this reads the attributes themselves."""
    purpose = "default"
    for path in prim.GetPath().GetPrefixes():
        above = prim.GetStage().GetPrimAtPath(path)
        visibility = above.GetAttribute("visibility")
        if visibility and visibility.Get(time) == UsdGeom.Tokens.invisible:
            return True
        stated_purpose = above.GetAttribute("purpose")
        if stated_purpose and stated_purpose.HasAuthoredValue():
            purpose = stated_purpose.Get()
    return purpose not in _DRAWN_PURPOSES


def _holds_bound_material(prim: Any) -> bool:
    """Whether a prim that is no transform is a material which another is bound to, or the scope of one."""
    if prim.IsA(UsdGeom.Xformable):
        return False
    for other in prim.GetStage().Traverse():
        binding = other.GetRelationship("material:binding")
        if not binding or other.GetPath().HasPrefix(prim.GetPath()):
            continue
        if any(prim.GetPath() in (target, target.GetParentPath()) for target in binding.GetTargets()):
            return True
    return False
