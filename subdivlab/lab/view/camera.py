"""A camera that one or more views look through."""

from __future__ import annotations

import numpy as np
import pythreejs as three
from traitlets import Any as AnyTrait, HasTraits

from subdivlab.lab.closing import close_tree
from subdivlab.lab.picture.viewpoint import FIELD_OF_VIEW, Eye, framed
from subdivlab.mesh.arrays import Reals

# The depths that are drawn, on the stage.
_NEAR = 0.05
_FAR = 100


class Camera(HasTraits):
    """Views that share a camera have its size in pixels and its stage, and turn together.

    `up` is the model's axis that points up, "x", "y" or "z". By default it is the file's, or else guessed.
    """

    stage = AnyTrait(None, help="How the model's coordinates map to the camera's.")
    target = AnyTrait((0.0, 0.0, 0.0), help="The point of the stage that the camera turns about.")

    def __init__(self, width: int = 640, height: int = 480, up: str | None = None) -> None:
        if min(width, height) < 1:
            raise ValueError(f"A view's width and height must be positive, not {width} and {height}.")
        super().__init__()
        self.width, self.height = width, height
        self.up = up
        self._view_count = 0
        self._lens: three.PerspectiveCamera | None = None

    @property
    def lens(self) -> three.PerspectiveCamera:
        """The pythreejs camera."""
        if self._lens is None:
            aspect = self.width / self.height
            self._lens = three.PerspectiveCamera(FIELD_OF_VIEW, aspect, _NEAR, _FAR)
        return self._lens

    @property
    def eye(self) -> Eye:
        """Its position and its target on the stage, each of shape (3,)."""
        return Eye(np.array(self.lens.position), np.array(self.target))

    def fit(self, points: Reals, azimuth: float = 32, elevation: float = 22, *, up: str | None = None) -> None:
        """Show all of some (n, 3) points, from a direction in degrees. `up` counts if the camera has none."""
        stage, eye = framed(points, self.up or up, self.width / self.height, azimuth, elevation)
        with self.lens.hold_sync():
            self.lens.position = eye.position.tolist()
            self.lens.quaternion = eye.quaternion.tolist()
        self.target = tuple(eye.target.tolist())
        self.stage = stage  # last, since views redraw when it changes

    def sees(self, points: Reals) -> bool:
        """Whether all of some (n, 3) points of the model are within the view."""
        pixels = self.pixels(points)
        return bool(((pixels >= 0) & (pixels <= [self.width, self.height])).all())

    def pixels(self, points: Reals) -> Reals:
        """Where some (..., 3) points of the model are in a view: (..., 2), from its top left corner."""
        seen = self.eye.project(self.stage.place(np.asarray(points, float)))
        right_and_down = seen[..., :2] * [1, -1]
        middle = np.array([self.width, self.height]) / 2
        return middle + right_and_down * self.height / 2


def attach_view(camera: Camera) -> None:
    """Count one more view that looks through a camera."""
    camera._view_count += 1


def detach_view(camera: Camera) -> None:
    """Count one view fewer. After the last one, the camera's own widgets close."""
    camera._view_count -= 1
    if camera._view_count == 0 and camera._lens is not None:
        close_tree(camera._lens)
        camera._lens = None
        camera.stage = None
