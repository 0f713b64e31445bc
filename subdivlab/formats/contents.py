"""What a reader has found in a file. The readers of all formats fill in the same `Contents`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.edits import StoredEdit, restored, stored
from subdivlab.formats.labels import in_order_of_use
from subdivlab.formats.source import located
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.asset import NO_MATERIAL, Asset, Material
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, independent_values, with_independent
from subdivlab.mesh.mesh import Mesh, as_refined, layout_of, with_ancestry
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated


@dataclass
class Contents:
    """The parts of a mesh, before the keywords of `load` have replaced any of them."""

    points: Reals
    faces: Polygons
    options: dict[str, Any] = field(default_factory=dict)  # Mesh's keywords, other than attributes, edits and asset
    attributes: dict[str, Attribute] = field(default_factory=dict)
    edits: list[StoredEdit] = field(default_factory=list)
    asset: Asset = field(default_factory=Asset)
    ancestry: Ancestry = field(default_factory=Ancestry)
    independent: dict[str, Indices] = field(default_factory=dict)  # each attribute's `independent_values`
    refined: bool = False  # see `Layout.refined`
    # Messages, by the keyword whose value is at fault. Each counts only if the user does not replace that value.
    deferred_errors: dict[str, str] = field(default_factory=dict)
    warnings: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def of(cls, mesh: Mesh) -> Contents:
        """What a file of the mesh would hold."""
        layout = layout_of(mesh)
        statement = stated(layout)
        tags = {"creases": statement.creases, "corners": statement.corners, "holes": statement.holes}
        independent = {
            name: independent_values(layout, attribute)
            for name, attribute in mesh.attributes.items()
            if isinstance(attribute, FaceVarying)
        }
        return cls(
            mesh.points,
            mesh.polygons,
            options=asdict(statement.rules) | tags,
            attributes=dict(mesh.attributes),
            edits=list(stored(mesh)),
            asset=mesh.asset,
            ancestry=statement.ancestry,
            independent=independent,
            refined=layout.refined,
        )

    @property
    def size(self) -> int:
        """The number of vertices and corners together."""
        return len(self.points) + len(self.faces.corners)

    def mesh(self, overrides: Mapping[str, Any]) -> Mesh:
        """The mesh, with the keywords in `overrides` in place of what the file says. They are those of `load`."""
        for keyword, message in self.deferred_errors.items():
            is_left_out = keyword == "linear" and "attributes" in overrides
            if keyword not in overrides and not is_left_out:
                raise MeshError(message)

        attributes = self._whole_attributes(overrides.get("linear"))
        keywords = {"points": self.points, "faces": self.faces, "attributes": attributes, "asset": self.asset}
        keywords |= self.options
        # Edits come last, since the ancestry changes how refined vertices are numbered.
        keywords |= {keyword: value for keyword, value in overrides.items() if keyword not in ("edits", "linear")}
        mesh = Mesh(**keywords)  # type: ignore[arg-type]
        if "faces" not in overrides:
            mesh = with_ancestry(mesh, self.ancestry)
        if self.refined:
            mesh = as_refined(mesh)
        if "edits" in overrides:
            return mesh.replace(edits=overrides["edits"])
        edits = self.edits
        if "attributes" in overrides:  # the edits of an attribute are left out with it
            edits = [edit for edit in edits if edit.attribute is None or edit.attribute in mesh.attributes]
        return restored(mesh, edits)

    @contextmanager
    def deferring_errors(self, keyword: str, place: str = "") -> Iterator[None]:
        """Defer an error in reading the value of one of `load`'s keywords, since the user may replace that value."""
        try:
            with located(place):
                yield
        except MeshError as error:
            empty_values = {"creases": "{}", "corners": "{}", "holes": "[]", "edits": "[]"}
            advice = f"Pass {keyword}={empty_values.get(keyword, '')} to replace what the file says."
            self.deferred_errors.setdefault(keyword, f"{error} {advice}")

    @contextmanager
    def warning_of_errors(self, place: str) -> Iterator[None]:
        """Let an error in reading one attribute cost only that attribute."""
        try:
            yield
        except MeshError as error:
            self.warnings.append(("attributes", f"{place} is left out. {error}"))

    def label_parts(self, labels: Indices, names: Sequence[str]) -> None:
        """Name the parts that the faces' labels index. They are numbered in the order in which they first appear.

        One part alone needs no attribute.
        """
        used, parts = in_order_of_use(labels)
        used_names = [names[label] for label in used]
        self.asset = self.asset.replace(parts=used_names if any(used_names) else ())
        if len(used) > 1:
            self.attributes["part"] = PerFace(parts)

    def label_materials(self, labels: Indices, materials: Sequence[Material]) -> None:
        """Likewise for materials. Those that no face uses are left out."""
        is_known = (labels >= 0) & (labels < len(materials))
        used, of_faces = in_order_of_use(np.where(is_known, labels.astype(np.int64), NO_MATERIAL))
        self.asset = self.asset.replace(materials=[materials[label] for label in used])
        if used:
            self.attributes["material"] = PerFace(of_faces)

    def _whole_attributes(self, linear: str | None) -> dict[str, Any]:
        """The attributes, with their independent values. `linear` replaces the rule of all face-varying ones."""
        attributes = dict(self.attributes)
        for name, attribute in self.attributes.items():
            if not isinstance(attribute, FaceVarying):
                continue
            if linear is not None:
                attributes[name] = FaceVarying(attribute.values, attribute.indices, linear)
            elif name in self.independent:
                attributes[name] = with_independent(attribute, self.independent[name])
        return attributes
