"""The attribute "color", to and from files. In a mesh it is RGB or RGBA from 0 to 1, and files may count to 255."""

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import PerFace, Varying, values_of
from subdivlab.mesh.mesh import Mesh

RGB = 3  # components
RGBA = 4
LARGEST_BYTE = 255
WHITE = 1
OPAQUE = 1


def with_alpha(colors: ArrayLike) -> Reals:
    """RGBA from a colour or from a table of them. RGB is opaque."""
    given = np.asarray(colors, np.float64)
    alpha = np.full((*given.shape[:-1], RGBA - given.shape[-1]), OPAQUE)
    return np.concatenate([given, alpha], axis=-1)


def unit_colors(colors: Reals) -> Reals:
    """Colours from 0 to 1. They are taken for bytes if all are whole numbers up to 255, and some are above 1."""
    if colors.size and 1 < colors.max() <= LARGEST_BYTE and (colors == np.round(colors)).all():
        return colors / LARGEST_BYTE
    return colors


def filled_colors(table: Reals, *, may_be_bytes: bool) -> Reals | None:
    """RGB or RGBA from a table that has NaN where the file gave nothing. That becomes white. None if all is NaN."""
    given = ~np.isnan(table)
    if not given.any():
        return None
    if may_be_bytes:
        table[given] = unit_colors(table[given])
    has_alpha = given[:, RGB:].any()
    width = RGBA if has_alpha else RGB
    return np.where(given, table, WHITE)[:, :width]


def colors_of(mesh: Mesh) -> Reals | None:
    """The values of the mesh's "color", of whatever kind, if they can be RGB or RGBA. Bytes are scaled to 0..1."""
    if "color" not in mesh.attributes:
        return None
    values = values_of(mesh.attributes["color"])
    if values.shape[1:] not in ((RGB,), (RGBA,)) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        return None
    return values if values.dtype.kind == "f" else unit_colors(values.astype(np.float64))


def vertex_colors_of(mesh: Mesh) -> Reals | None:
    """`colors_of`, if there is one for each vertex."""
    return colors_of(mesh) if isinstance(mesh.attributes.get("color"), np.ndarray | Varying) else None


def face_colors_of(mesh: Mesh) -> Reals | None:
    """`colors_of`, if there is one for each face."""
    return colors_of(mesh) if isinstance(mesh.attributes.get("color"), PerFace) else None
