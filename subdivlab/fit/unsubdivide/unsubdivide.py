"""`unsubdivide`, and its choice of a scheme."""

from collections.abc import Iterator

from subdivlab.checks import whole_number
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError
from subdivlab.fit.unsubdivide.attributes import with_attributes
from subdivlab.fit.unsubdivide.candidates import FineMesh
from subdivlab.fit.unsubdivide.points import SolvedCage, solved_cage, with_points
from subdivlab.fit.unsubdivide.search import Search
from subdivlab.fit.unsubdivide.tags import with_edits_of, with_holes
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.mesh.mesh import Mesh, layout_of

_SCHEMES = {3: "loop", 4: "catmull-clark"}  # by the size of the faces that they make


def unsubdivide(mesh: Mesh, levels: int | None = None, *, device: DeviceLike = None) -> tuple[Mesh, int]:
    """The coarsest cage that the mesh's connectivity allows, and its level: `cage.subdivide(level)` is the mesh again.

    Quads are taken for Catmull-Clark's and triangles for Loop's, in any order. With `levels`, it goes back no further
    than that. What the cage cannot explain, such as sculpted detail, becomes its edits. A mesh that is no subdivision
    comes back as it is, at level 0.

    >>> import subdivlab as sl
    >>> cage, level = unsubdivide(sl.shapes.cone(5).subdivide(3))
    >>> len(cage.faces), level, cage.edits
    (6, 3, ())
    """
    if not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must be a Mesh, not {type(mesh).__name__}.")
    most_levels = LARGEST_INDEX if levels is None else whole_number(levels, "levels", error=MeshError)
    chosen_device = choose_device(device)
    solved = _likeliest_cage(mesh, most_levels, chosen_device)
    if solved is None:
        return mesh, 0
    pairing = solved.pairing
    cage = with_points(mesh, solved)
    cage = with_attributes(mesh, solved, cage)
    cage = with_holes(mesh, pairing, cage)
    cage = with_edits_of(mesh, pairing, cage)
    return cage.replace(asset=mesh.asset.replace(finished=False)), pairing.level


def _likeliest_cage(mesh: Mesh, most_levels: int, device: Device) -> SolvedCage | None:
    """The cage's faces and points, or None if there is no cage."""
    unexplained: list[SolvedCage] = []
    for scheme in _schemes_for(mesh) if most_levels else ():
        found = Search(mesh, FineMesh(layout_of(mesh).structure.surface), scheme, device).run(most_levels)
        if found is None:
            return None
        pairing, guess = found
        solved = solved_cage(mesh, pairing, scheme, guess, device)
        if solved.problem.explained_by(solved.solution):
            return solved
        unexplained.append(solved)
    return min(unexplained, key=lambda each: each.solution.norm, default=None)


def _schemes_for(mesh: Mesh) -> Iterator[str]:
    """Those that may have made the mesh. Its own says little: it is often a file's default, or means "finished"."""
    scheme = _SCHEMES.get(mesh.polygons.size)
    if scheme is None or not len(mesh.polygons):
        return
    if scheme == "loop" and mesh.scheme != "loop" and any(edit.level for edit in mesh.edits):
        return  # those edits are of vertices that Loop's scheme would not make
    if scheme == "catmull-clark" and mesh.scheme == "bilinear" and not mesh.asset.finished:
        yield "bilinear"
    yield scheme
