"""What a reader has found in a file, and the checks and conventions that all formats share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.edits import StoredEdit, restored
from subdivlab.formats.source import located
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Reals, first_outside
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of, with_independent
from subdivlab.mesh.mesh import Mesh, with_ancestry
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.repair import joined_seams

Place = Callable[[int], str]  # where in the file some row stands


@dataclass
class Contents:
    """`options` are `Mesh`'s keywords, other than the attributes and edits."""

    points: Reals
    faces: Polygons
    options: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    edits: list[StoredEdit] = field(default_factory=list)
    ancestry: Ancestry = field(default_factory=Ancestry)
    independent: dict[str, Indices] = field(default_factory=dict)  # `independent_values`, by attribute
    faults: dict[str, str] = field(default_factory=dict)  # each by the keyword that gets round it

    def mesh(self, overrides: dict[str, Any]) -> Mesh:
        """The mesh, with `overrides` in place of what the file says."""
        if faults := [fault for keyword, fault in self.faults.items() if keyword not in overrides]:
            raise MeshError(faults[0])
        attributes = dict(self.attributes)
        for name, values in self.independent.items():
            if isinstance(attribute := attributes.get(name), FaceVarying):
                attributes[name] = with_independent(attribute, values)
        given = {"points": self.points, "faces": self.faces, "attributes": attributes, **self.options}
        given |= {name: value for name, value in overrides.items() if name != "edits"}
        mesh = Mesh(**given)
        if "faces" not in overrides:
            mesh = with_ancestry(mesh, self.ancestry)
        return mesh.replace(edits=overrides["edits"]) if "edits" in overrides else restored(mesh, self.edits)

    @contextmanager
    def attribute_at(self, place: str) -> Iterator[None]:
        """A block that reads an attribute. A fault in it does not keep the mesh from those who want no attributes."""
        try:
            with located(place):
                yield
        except MeshError as error:
            self.faults.setdefault("attributes", f"{error} Pass attributes={{}} to load the mesh without any.")

    def label(self, parts: Indices) -> None:
        """Tell which object each face is of, if there are several. They are numbered as they first appear."""
        if (parts != parts[0]).any():
            _, first, inverse = np.unique(parts, return_index=True, return_inverse=True)
            self.attributes["part"] = PerFace(first.argsort().argsort().astype(np.int32)[inverse])


def on_lines(numbers: Indices) -> Place:
    """The place of rows that have a line each."""
    return lambda row: f"line {numbers[row]}"


def checked(points: Reals, corners: Indices, sizes: Indices, vertex: Place, face: Place, base: int = 0) -> Contents:
    """Contents with sound points and faces. The file counts its vertices from `base`."""
    if not len(sizes):
        raise MeshError("The file has no faces, and a mesh needs at least one.")
    if not np.isfinite(points).all():
        row = int(np.isfinite(points).all(axis=1).argmin())
        raise MeshError(f"{vertex(row)}: A vertex must be finite, not {points[row].tolist()}.")
    if sizes.min() < 3:
        row = int(np.argmax(sizes < 3))
        raise MeshError(f"{face(row)}: A face needs at least 3 vertices, not {sizes[row]}.")
    check_corners(corners, sizes, len(points), face, "vertex", base)
    return Contents(points.astype(np.float64, copy=False), Polygons(corners.astype(np.int32, copy=False), sizes))


def check_corners(indices: Indices, sizes: Indices, count: int, face: Place, what: str, base: int = 0) -> None:
    """Refuse the first face that uses something that is not there."""
    if (corner := first_outside(indices, count)) is not None:
        row, index = int(np.searchsorted(np.cumsum(sizes), corner, "right")), int(indices[corner])
        named = f"{what} {index + base}" if index >= 0 else f"a {what} before the first"
        raise MeshError(f"{face(row)}: A face uses {named}, but the file has {count:,}, counted from {base}.")


def whole_numbers(values: NDArray[Any], sizes: Indices, place: Place) -> Indices:
    """Numbers that were read as reals, from rows of these `sizes`, as integers."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    if (bad := whole != values).any():
        row = int(np.searchsorted(np.cumsum(sizes), bad.argmax(), "right"))
        raise MeshError(f"{place(row)}: {values[bad][0]} is not a whole number.")
    return whole


def in_float32(points: Reals, format: str) -> Reals:
    """Points for a format that has only float32."""
    if (largest := np.abs(points).max()) > np.finfo(np.float32).max:
        raise MeshError(f"{format} keeps points in float32, which cannot hold {largest:g}. OBJ and PLY can.")
    return points.astype(np.float32)


def at_corners(values: NDArray[Any], faces: Polygons, linear: str = "corners-plus1") -> FaceVarying:
    """From a value for each corner. There is a seam only where those at one vertex differ."""
    return joined_seams(values, np.arange(len(values)), linear, faces, True)


def unit_colors(colors: Reals) -> Reals:
    """Colours from 0 to 1, given as text that may count to 255."""
    as_bytes = colors.size and 1 < colors.max() <= 255 and (colors == np.round(colors)).all()
    return colors / 255 if as_bytes else colors


def filled_colors(table: Reals, exact: bool) -> Reals | None:
    """RGB or RGBA from a table with NaN where a file gave none, which becomes white. `exact` ones are not scaled."""
    given = ~np.isnan(table)
    if not given.any():
        return None
    if not exact:
        table[given] = unit_colors(table[given])
    return np.where(given, table, 1)[:, : 3 + given[:, 3:].any()]


def colors_of(attribute: Attribute | None, kinds: Any = (np.ndarray, Varying)) -> Reals | None:
    """RGB or RGBA from 0 to 1, if the attribute is of one of the `kinds` and can be such."""
    if attribute is None or not isinstance(attribute, kinds):
        return None
    values = values_of(attribute)
    if values.shape[1:] not in ((3,), (4,)) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        return None
    return values if values.dtype.kind == "f" else unit_colors(values.astype(np.float64))


def uv_of(mesh: Mesh) -> tuple[Reals, Indices] | None:
    """The values and the corners' indices of the mesh's "uv", if it can be texture coordinates."""
    uv = mesh.attributes.get("uv")
    if uv is None or isinstance(uv, PerFace) or (values := values_of(uv)).shape[1:] != (2,):
        return None
    return values.astype(np.float64, copy=False), uv.indices if isinstance(uv, FaceVarying) else mesh.polygons.corners
