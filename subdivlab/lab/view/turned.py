"""Looking through one camera at models that stand on different axes."""

from __future__ import annotations

from functools import partial
from typing import Any

import pythreejs as three
from traitlets import dlink, link

from subdivlab.lab.picture.upright import stage_for, stood_on
from subdivlab.lab.view.camera import Camera
from subdivlab.mesh.arrays import Reals


class TurnedCamera(Camera):
    """It has the lens, the target and the scale of a `leader`, which stands on `leader_up`, but it stands on `up`."""

    def __init__(self, leader: Camera, leader_up: str, up: str) -> None:
        super().__init__(leader.width, leader.height, up)
        self._leader = leader
        self._for_leader = partial(stood_on, up=up, new_up=leader_up)
        link((leader, "target"), (self, "target"))
        dlink((leader, "stage"), (self, "stage"), lambda stage: stage and stage_for(stage, up))

    @property
    def lens(self) -> three.PerspectiveCamera:
        return self._leader.lens

    def fit(self, points: Reals, *direction: Any, **options: Any) -> None:
        self._leader.fit(self._for_leader(points), *direction, **options)
