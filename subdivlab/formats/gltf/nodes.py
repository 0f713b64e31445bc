"""Where a scene's nodes put their meshes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import joining
from subdivlab.formats.gltf.document import Document
from subdivlab.mesh.arrays import Reals

_NO_MOVE = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


class Placement(NamedTuple):
    """One copy of a mesh."""

    name: str
    mesh: int
    weights: tuple[float, ...]  # of the mesh's morph targets
    matrix: Reals  # to world space, for column vectors


def placements(document: Document) -> list[Placement]:
    """The meshes of the default scene, in its order. A file with no scene is a library, and gives all of its own."""
    if not document.json.get("scenes"):
        nodes = [{"mesh": index} for index in range(len(document.json.get("meshes", [])))]
        return [each for node in nodes for each in _copies(document, node, np.eye(4))]

    found: list[Placement] = []
    visited = set()
    roots = document.item("scenes", document.json.get("scene", 0)).get("nodes", [])
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    while waiting:
        index, parent_matrix = waiting.pop()
        node = document.item("nodes", index)
        if index in visited:
            raise MeshError(f"nodes[{index}] has two parents, or is its own ancestor.")
        visited.add(index)
        matrix = parent_matrix @ _local_matrix(node)
        waiting += [(child, matrix) for child in reversed(node.get("children", []))]
        if "mesh" in node:
            # Its joints place a skinned mesh, and not its node. It is read as it was bound.
            found += _copies(document, node, np.eye(4) if "skin" in node else matrix)
            _check_count(len(found))
    return found


def _copies(document: Document, node: dict[str, Any], matrix: Reals) -> list[Placement]:
    mesh = document.item("meshes", node["mesh"])
    name = str(node.get("name") or mesh.get("name") or "")
    weights = tuple(node.get("weights", mesh.get("weights", ())))
    matrices = matrix[None]
    instancing = node.get("extensions", {}).get("EXT_mesh_gpu_instancing")
    if instancing:
        accessors = {key.lower(): index for key, index in instancing["attributes"].items() if key.lower() in _NO_MOVE}
        arrays = {key: document.array(index) for key, index in accessors.items()}
        _check_count(max(map(len, arrays.values())))
        matrices = matrix @ _matrices(**(_NO_MOVE | arrays))
    return [Placement(name, node["mesh"], weights, each) for each in matrices]


def _local_matrix(node: dict[str, Any]) -> Reals:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T  # it is listed column by column
    return _matrices(**{key: node.get(key, default) for key, default in _NO_MOVE.items()})[0]


def _matrices(translation: Any, rotation: Any, scale: Any) -> Reals:
    """(n, 4, 4) from one of each, or from n. They scale, then rotate, and then translate."""
    linear = Rotation.from_quat(np.atleast_2d(rotation)).as_matrix() * np.atleast_2d(scale)[:, None, :]
    translation = np.atleast_2d(translation)
    matrices = np.tile(np.eye(4), (max(len(linear), len(translation)), 1, 1))
    matrices[:, :3, :3] = linear
    matrices[:, :3, 3] = translation
    return matrices


def _check_count(count: int) -> None:
    if count > joining.MOST_OBJECTS:
        raise TooLargeError(f"A scene may have {joining.MOST_OBJECTS:,} meshes at most, counting every copy.")
