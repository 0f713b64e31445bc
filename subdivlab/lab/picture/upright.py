"""Standing several models side by side, each on its own axis."""

from collections.abc import Sequence

from subdivlab import Mesh
from subdivlab.lab.picture.viewpoint import UPRIGHT, StageTransform, guess_up
from subdivlab.mesh.arrays import Reals, one_of


def up_axes(meshes: Sequence[Mesh], up: str | None = None) -> list[str]:
    """The axis that each mesh stands on: `up` if that is given, or else its file's.

    Those that have none share one guess, so that versions of a model stand alike.
    """
    if up is not None:
        one_of(up, tuple(UPRIGHT), "up")
    known = [up or mesh.asset.up for mesh in meshes]
    guesses = (guess_up(mesh.points) for mesh, axis in zip(meshes, known, strict=True) if not axis)
    guess = next(guesses, "y")
    return [axis or guess for axis in known]


def stood_on(points: Reals, up: str, new_up: str) -> Reals:
    """The points of a model, turned about its origin so that `new_up` takes the place of `up`."""
    return points if up == new_up else points @ UPRIGHT[up] @ UPRIGHT[new_up].T


def stage_for(stage: StageTransform, up: str) -> StageTransform:
    """A stage of the same scale, with the origin in the same place, for a model that stands on `up`."""
    turn = UPRIGHT[up]
    return StageTransform(stage.centre @ stage.turn @ turn.T, stage.radius, turn)
