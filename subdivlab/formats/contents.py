"""What a reader has found in a file. The readers of all formats fill in the same `Contents`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.edits import StoredEdit, restored
from subdivlab.formats.source import located
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, with_independent
from subdivlab.mesh.mesh import Mesh, with_ancestry
from subdivlab.mesh.polygons import Polygons


@dataclass
class Contents:
    """The parts of a mesh, before the keywords of `load` have replaced any of them."""

    points: Reals
    faces: Polygons
    options: dict[str, Any] = field(default_factory=dict)  # Mesh's keywords, other than attributes and edits
    attributes: dict[str, Attribute] = field(default_factory=dict)
    edits: list[StoredEdit] = field(default_factory=list)
    ancestry: Ancestry = field(default_factory=Ancestry)
    independent: dict[str, Indices] = field(default_factory=dict)  # each attribute's `independent_values`
    # Error messages, by the keyword whose value is at fault. Each is raised only if the user does not replace that.
    deferred_errors: dict[str, str] = field(default_factory=dict)

    def mesh(self, overrides: dict[str, Any]) -> Mesh:
        """The mesh, with the keywords in `overrides` in place of what the file says."""
        for keyword, message in self.deferred_errors.items():
            if keyword not in overrides:
                raise MeshError(message)

        keywords: dict[str, Any] = {"points": self.points, "faces": self.faces, "attributes": self._whole_attributes()}
        keywords |= self.options
        keywords |= overrides
        keywords.pop("edits", None)  # edits come last, since the ancestry changes how refined vertices are numbered
        mesh = Mesh(**keywords)
        if "faces" not in overrides:
            mesh = with_ancestry(mesh, self.ancestry)
        if "edits" in overrides:
            return mesh.replace(edits=overrides["edits"])
        edits = self.edits
        if "attributes" in overrides:  # the edits of an attribute are left out with it
            edits = [edit for edit in edits if edit.attribute is None or edit.attribute in mesh.attributes]
        return restored(mesh, edits)

    @contextmanager
    def deferring_attribute_errors(self, place: str = "") -> Iterator[None]:
        """Defer an error in reading an attribute, so that `attributes={}` can still load the rest."""
        try:
            with located(place):
                yield
        except MeshError as error:
            self.deferred_errors.setdefault("attributes", f"{error} Pass attributes={{}} to load the mesh without any.")

    def label_parts(self, labels: Indices) -> None:
        """Add the attribute "part", if the faces' labels differ. Parts are numbered in the order they first appear."""
        if (labels == labels[0]).all():
            return
        _, first_faces, label_of_face = np.unique(labels, return_index=True, return_inverse=True)
        labels_in_order = first_faces.argsort()
        part_of_label = labels_in_order.argsort().astype(np.int32)  # the inverse permutation
        self.attributes["part"] = PerFace(part_of_label[label_of_face])

    def _whole_attributes(self) -> dict[str, Any]:
        """The attributes, with their independent values."""
        attributes = dict(self.attributes)
        for name, independent in self.independent.items():
            attribute = attributes.get(name)
            if isinstance(attribute, FaceVarying):
                attributes[name] = with_independent(attribute, independent)
        return attributes
