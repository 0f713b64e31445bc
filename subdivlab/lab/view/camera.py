"""A camera that one or more views look through."""

from __future__ import annotations

import numpy as np
import pythreejs as three
from traitlets import Any as AnyTrait, HasTraits

from subdivlab.lab.closing import close_tree
from subdivlab.lab.picture.viewpoint import FIELD_OF_VIEW, Eye, framed
from subdivlab.mesh.arrays import Reals


class Camera(HasTraits):
    """Views that share a camera have its size in pixels and its stage, and turn together.

    `up` is the model's axis that points up, "x", "y" or "z". By default it is guessed.
    """

    stage = AnyTrait(None, help="How the model's coordinates map to the camera's.")
    target = AnyTrait((0.0, 0.0, 0.0), help="The point of the stage that the camera turns about.")

    def __init__(self, width: int = 640, height: int = 480, up: str | None = None) -> None:
        if min(width, height) < 1:
            raise ValueError(f"A view's width and height must be positive, not {width} and {height}.")
        super().__init__()
        self.width, self.height, self.up = width, height, up
        self.users = 0
        self._lens: three.PerspectiveCamera | None = None

    @property
    def lens(self) -> three.PerspectiveCamera:
        """The pythreejs camera. Its child is two unseen planes, whose hits give the ray under the mouse."""
        if self._lens is None:
            plane, unseen = three.PlaneBufferGeometry(100, 100), three.MeshBasicMaterial(visible=False)
            planes = three.Group(children=[three.Mesh(plane, unseen, position=(7, 3, z)) for z in (-1, -2)])
            self._lens = three.PerspectiveCamera(FIELD_OF_VIEW, self.width / self.height, 0.05, 100, children=[planes])
        return self._lens

    @property
    def eye(self) -> Eye:
        """Its position and its target on the stage, each of shape (3,)."""
        return Eye(np.array(self.lens.position), np.array(self.target))

    def fit(self, points: Reals, azimuth: float = 32, elevation: float = 22) -> None:
        """Show all of some (n, 3) points, from a direction in degrees."""
        stage, eye = framed(points, self.up, self.width / self.height, azimuth, elevation)
        with self.lens.hold_sync():
            self.lens.position = eye.position.tolist()
            self.lens.quaternion = eye.quaternion.tolist()
        self.target, self.stage = tuple(eye.target.tolist()), stage

    def pixels(self, points: Reals) -> Reals:
        """Where some (..., 3) points of the model are in a view: (..., 2), from its top left corner."""
        seen = self.eye.project(self.stage.place(np.asarray(points, float)))
        return np.array([self.width, self.height]) / 2 + seen[..., :2] * [1, -1] * self.height / 2

    def leave(self) -> None:
        """A view has closed. After the last one, so do the camera's widgets. For subdivlab's own use."""
        self.users -= 1
        if not self.users and self._lens:
            close_tree(self._lens)
            self._lens = self.stage = None
