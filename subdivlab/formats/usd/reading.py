"""Reading a stage: its visible meshes, in world space, as one."""

import codecs
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from pxr import Sdf, Tf, Usd, UsdGeom

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import joining, placing, record
from subdivlab.formats.contents import Contents
from subdivlab.formats.order import in_saved_order
from subdivlab.formats.selecting import no_such_part, only_part
from subdivlab.formats.source import Source, located
from subdivlab.formats.usd import scene
from subdivlab.formats.usd.materials import PART_FAMILY, MaterialReader, subsets_of
from subdivlab.formats.usd.names import name_of
from subdivlab.formats.usd.prim import RECORD_ATTRIBUTE, read_geometry, read_prim, read_record
from subdivlab.formats.usd.scene import Placement
from subdivlab.formats.usd.values import get_reals
from subdivlab.formats.usd.writing import ASSET_RECORD, UNIT_OF_UNKNOWN, UP_OF_UNKNOWN
from subdivlab.formats.validation import finite_points
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.asset import UP_AXES, Asset

MOST_FRAMES = 10**6
MOST_FRAME_POINTS = 2**29  # in all frames together, which is 12 GiB

_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
_ZIP_SIGNATURE = b"PK"
_QUOTED_BYTES = 500
_OWN_COPY = {"reader": "subdivlab"}  # a layer that is opened with other arguments is another layer
_UNIT_OF_VERSION_1 = UsdGeom.LinearUnits.centimeters  # which it wrote whatever the unit was


class _Chosen(NamedTuple):
    """The meshes to be read."""

    placements: list[Placement]
    names: list[str]


def read(source: Source) -> Contents:
    """What a stage holds at the source's time, or else at its start. Only the source's part is read, if it has one."""
    with _opened(source) as stage:
        time = Usd.TimeCode(stage.GetStartTimeCode() if source.time is None else float(source.time))
        materials = MaterialReader(time, source.folder)

        def read_with_materials(prim: Any) -> Contents:
            contents = read_prim(prim, time, materials.texture_primvar(prim))
            materials.add_materials(prim, contents)
            return contents

        contents = _whole(stage, source, time, read_with_materials)
        contents.asset = _with_axis_and_unit(contents.asset, stage)
        return contents


def read_frames(source: Source) -> Reals:
    """The points that `read` gives, in each frame."""
    with _opened(source) as stage:

        def geometry_at(time: float) -> Contents:
            code = Usd.TimeCode(time)
            return _whole(stage, source, code, lambda prim: read_geometry(prim, code))

        times = _frame_times(stage)
        first = geometry_at(times[0])
        if len(times) * len(first.points) > MOST_FRAME_POINTS:
            raise TooLargeError(
                f"{len(times):,} frames of {len(first.points):,} points are more than the limit of "
                f"{MOST_FRAME_POINTS:,} points in all. Load one at a time, with load(time=)."
            )
        frames = np.empty((len(times), *first.points.shape))
        for number, time in enumerate(times):
            contents = geometry_at(time)
            has_same_faces = np.array_equal(contents.faces.corners, first.faces.corners)
            if not has_same_faces or len(contents.points) != len(first.points):
                raise MeshError(f"The faces change at time {time:g}. Load one frame at a time, with load(time=).")
            frames[number] = contents.points
            source.report_progress(len(source.data) // len(times))
        return frames


def read_points(source: Source) -> Reals:
    """The points that `read` gives, and then those of Points prims and of meshes with no faces."""
    with _opened(source) as stage:
        time = Usd.TimeCode(stage.GetStartTimeCode())
        scene.check_nothing_is_missing(stage, time)
        placed = scene.placements(stage, time)
        chunks: list[Reals] = [np.empty((0, 3))]
        if any(_has_faces(each.prim, time) for each in placed):
            chunks.append(_whole(stage, source, time, lambda prim: read_geometry(prim, time)).points)
        for prim, matrix, _ in placed:
            if not _has_faces(prim, time):
                with located(str(prim.GetPath())):
                    points = get_reals(prim, "points", time, row_shape=(3,)) @ matrix[:3, :3].T + matrix[:3, 3]
                    chunks.append(finite_points(points, lambda point: f"point {point}"))
        return np.concatenate(chunks)


def _whole(stage: Any, source: Source, time: Any, read_one: Callable[[Any], Contents]) -> Contents:
    """The chosen meshes, each read once by `read_one`, then placed, named and joined."""
    chosen = _choose(stage, source.part, time)
    by_path = {}
    for prim, _, _ in chosen.placements:
        if prim.GetPath() not in by_path:
            with located(str(prim.GetPath())):
                by_path[prim.GetPath()] = read_one(prim)
    joining.check_scene_size(sum(by_path[each.prim.GetPath()].size for each in chosen.placements))

    objects = []
    places = [str(each.prim.GetPath()) for each in chosen.placements]
    for (prim, matrix, _), name, place in zip(chosen.placements, chosen.names, places, strict=True):
        with located(place):
            is_left_handed = prim.GetAttribute("orientation").Get() == "leftHanded"
            objects.append(placing.placed(by_path[prim.GetPath()], matrix, inside_out=is_left_handed))
        if len(places) > 1:
            joining.make_room(objects[-1], "part")
        _name_parts(objects[-1], prim, name, time)
    whole = joining.joined(objects, places)

    owner = _owner_of(chosen.placements)
    if owner is not None and source.part is None:
        whole = _as_saved(whole, owner, time, source.folder)
    if source.part is not None and source.part in whole.asset.parts:  # which may be only a subset of its prim's faces
        whole = only_part(whole, source.part)
    return whole


def _choose(stage: Any, part: str | None, time: Any) -> _Chosen:
    """A part is a mesh of that name, or else a subset, or else all that lies under a prim of that name or path."""
    if part is None:
        scene.check_nothing_is_missing(stage, time)
    placed = [each for each in scene.placements(stage, time) if _has_faces(each.prim, time)]
    if not placed:
        scene.check_nothing_is_missing(stage, time)
        raise MeshError("The stage has no faces: no visible Mesh prim has any.")
    names = scene.names_of(placed)
    if part is None:
        return _Chosen(placed, names)

    inner_names = [[name_of(subset) for subset, _ in _part_subsets(each.prim, time)] for each in placed]
    own_names = [inner or [name] for inner, name in zip(inner_names, names, strict=True)]
    matches = [number for number, own in enumerate(own_names) if part in own]
    matches = matches or [number for number, each in enumerate(placed) if scene.lies_under(each, part)]
    scene.check_nothing_is_missing(stage, time, [placed[number] for number in matches] or None)
    if not matches:
        raise no_such_part(part, (name for own in own_names for name in own))
    return _Chosen([placed[number] for number in matches], [names[number] for number in matches])


def _has_faces(prim: Any, time: Any) -> bool:
    return prim.IsA(UsdGeom.Mesh) and bool(prim.GetAttribute("faceVertexCounts").Get(time))


def _part_subsets(prim: Any, time: Any) -> list[tuple[Any, Any]]:
    return subsets_of(prim, PART_FAMILY, len(prim.GetAttribute("faceVertexCounts").Get(time)), time)


def _name_parts(contents: Contents, prim: Any, name: str, time: Any) -> None:
    """A prim is one part, unless it has subsets that are parts. A lone prim's primvar "part" keeps that name."""
    if "part" in contents.attributes:
        return
    labels = np.zeros(len(contents.faces), np.int32)
    names = [name]
    for subset, faces in _part_subsets(prim, time):
        labels[faces] = len(names)
        names.append(name_of(subset))
    contents.label_parts(labels, names)


def _owner_of(placed: list[Placement]) -> Any:
    """The prim that would have the asset's record, had subdivlab saved all the meshes as one. Or else None."""
    owners = {each.prim if each.prim.HasAttribute(ASSET_RECORD) else each.prim.GetParent() for each in placed}
    if len(owners) > 1 or any(each.instancers for each in placed):
        return None
    return owners.pop()


def _as_saved(whole: Contents, owner: Any, time: Any, folder: Path | None) -> Contents:
    """The joined prims with the names, the labels and the order that their owner's record gives, if it has one."""
    found = read_record(owner, ASSET_RECORD)
    if not found:
        return whole
    record.restore_asset(whole, found, folder, defined=MaterialReader(time, folder).materials_under(owner))
    with record.reporting_damage(found.place):
        listed = {name: whole.attributes[name] for name in found.data["attributes"] if name in whole.attributes}
        whole.attributes = listed | whole.attributes
        return in_saved_order(whole, found.data["order"]) if "order" in found.data else whole


def _with_axis_and_unit(asset: Asset, stage: Any) -> Asset:
    """Those of the stage count, unless subdivlab wrote them only because USD has no way to say "unknown"."""
    up: str | None = UsdGeom.GetStageUpAxis(stage).lower()
    unit = UsdGeom.GetStageMetersPerUnit(stage)
    root = stage.GetDefaultPrim()
    if root and not root.HasAuthoredReferences() and not root.HasAuthoredPayloads():
        is_version_1 = root.HasAttribute(RECORD_ATTRIBUTE) and not root.HasAttribute(ASSET_RECORD)
        found_record = read_record(root, ASSET_RECORD)
        if is_version_1 or found_record:
            with record.reporting_damage(ASSET_RECORD):
                saved = dict(found_record.data.get("asset", {})) if found_record else {}
            if saved.get("up") is None and up == UP_OF_UNKNOWN:
                up = None
            if saved.get("unit") is None and unit == (_UNIT_OF_VERSION_1 if is_version_1 else UNIT_OF_UNKNOWN):
                unit = None
    is_length = unit is not None and 0 < unit < math.inf
    return asset.replace(up=up if up in UP_AXES else None, unit=unit if is_length else None)


def _frame_times(stage: Any) -> list[float]:
    start = stage.GetStartTimeCode()
    if not stage.HasAuthoredTimeCodeRange():
        return sorted(_sampled_times(stage)) or [start]
    codes_per_second = stage.GetTimeCodesPerSecond()
    frames_per_second = stage.GetFramesPerSecond()
    has_rate = stage.HasAuthoredMetadata("framesPerSecond") and codes_per_second > 0 and frames_per_second > 0
    step = codes_per_second / frames_per_second if has_rate else 1
    steps = round((stage.GetEndTimeCode() - start) / step, 6)  # so that rounding does not cost the last frame
    if not abs(steps) < MOST_FRAMES:
        raise TooLargeError(f"A stage may have {MOST_FRAMES:,} frames at most. Load one at a time, with load(time=).")
    return (start + step * np.arange(max(math.floor(steps), 0) + 1)).tolist()


def _sampled_times(stage: Any) -> set[float]:
    """The times at which the points or the place of some mesh has a sample."""
    placed = scene.placements(stage, Usd.TimeCode(stage.GetStartTimeCode()))
    prims = {prim for each in placed for prim in (each.prim, *each.instancers)}
    times = set()
    for prim in prims:
        for name in ("points", "positions", "orientations", "scales"):
            if prim.HasAttribute(name):
                times.update(prim.GetAttribute(name).GetTimeSamples())
    for path in {path for prim in prims for path in prim.GetPath().GetPrefixes()}:
        xformable = UsdGeom.Xformable(stage.GetPrimAtPath(path))
        times.update(xformable.GetTimeSamples() if xformable else ())
    return times


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    """The stage. USD's errors in the `with` block become subdivlab's."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = str(_path_for_usd(source, folder).absolute())

        def in_users_terms(message: str) -> str:
            return message.replace(Sdf.Layer.CreateIdentifier(path, _OWN_COPY), path).replace(path, source.name)

        try:
            yield _open_stage(path)
        except (Tf.ErrorException, UnicodeDecodeError) as error:
            raise MeshError(f"USD cannot read it: {in_users_terms(_message_of(error))}") from None
        except MeshError as error:
            error.args = (in_users_terms(str(error)),)
            raise


def _path_for_usd(source: Source, folder: str) -> Path:
    """The file's own path, or else a copy in `folder`. USD needs one of its suffixes, and no byte-order mark."""
    has_mark = source.data.startswith(codecs.BOM_UTF8)
    if source.path and source.path.suffix.lower() in _SUFFIXES and not has_mark:
        return source.path
    copy = Path(folder, "stage.usdz" if source.data.startswith(_ZIP_SIGNATURE) else "stage.usd")
    copy.write_bytes(source.data.removeprefix(codecs.BOM_UTF8))
    return copy


def _message_of(error: Exception) -> str:
    """USD's own words. Its bindings fail on text that is not UTF-8, even where a message only quotes it."""
    if isinstance(error, UnicodeDecodeError):
        return f"it is not UTF-8: {error.object[:_QUOTED_BYTES].decode(errors='replace')}"
    try:
        return "; ".join(each.commentary.strip() for each in error.args)
    except UnicodeDecodeError as decode_error:
        return _message_of(decode_error)


def _open_stage(path: str) -> Any:
    """The stage that the files hold now. USD hands out any copy of a layer that is still in memory, however old."""
    root = Sdf.Layer.FindOrOpen(path, _OWN_COPY)
    if not root:
        raise MeshError("USD cannot read it.")
    stage = Usd.Stage.Open(root)
    for layer in stage.GetUsedLayers():
        if layer and not layer.dirty and not layer.anonymous:  # a dirty one has somebody's unsaved work
            layer.Reload()  # which does nothing unless its file has changed
    return stage
