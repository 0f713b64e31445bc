"""Parts: those faces of one level that the patch table still needs, on a device (kernels/limit/table/part.cl)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.launches import Launcher
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.limit.bases import sectors
from subdivlab.limit.bases.high_valence import high_valence_matrices
from subdivlab.limit.bases.regular import SLOTS
from subdivlab.limit.table.patches import PATCH_PARAM
from subdivlab.limit.table.sharpness import CAGE_SEGMENT, NONE, CageSharpness, SharpElements
from subdivlab.mesh.arrays import Indices, marked
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.structure import Structure
from subdivlab.refine.sparse import Sparse

# `first_point` is the row of vertex 0 among the control points of all levels.
PART_COUNTS = struct("PartCounts", faces=np.int32, edges=np.int32, vertices=np.int32, first_point=np.int32)

# A side that leaves the vertex. If it ever takes the crease rule, that is along `side` and `other_side`. `sharp_row` is
# its row among the cage's sharp vertices, or NONE.
PART_VERTEX = struct("PartVertex", side=np.int32, other_side=np.int32, sharp_row=np.int32)

# A sector's first corner, one corner's position in it, its number of faces, and its SectorShape.
FAN = struct("Fan", first=np.int32, position=np.int32, faces=np.int32, shape=np.int32)

_INT_BYTES = np.dtype(np.int32).itemsize


class Children(NamedTuple):
    """How much a step makes of a part. `places` is the prefix sum that says where each element's share goes."""

    points: int
    weights: int
    edges: int
    faces: int
    places: cla.Array


@dataclass(frozen=True, eq=False)
class Part:
    """`buffers` has the arrays of PART_PARAMETERS, by name."""

    runtime: Runtime
    sides: int  # of a refined face
    gridded: bool  # whether the cage's faces all have that many
    face_count: int
    corner_count: int
    edge_count: int
    vertex_count: int
    first_point: int
    buffers: dict[str, cl.Buffer | None]
    sharpness: CageSharpness
    step: int  # since the cage of `sharpness`

    params: cl.Buffer  # a PATCH_PARAM for each face. Its Ptex face is NONE if the face is only a neighbour
    numbers: cl.Buffer | None  # each face's number in the whole of its level. The cage needs none
    wanted: cl.Buffer  # a flag for each vertex whose surroundings must be refined, and a last one for all of them

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """For PART_PARAMETERS."""
        count = pack(
            PART_COUNTS,
            faces=self.face_count,
            edges=self.edge_count,
            vertices=self.vertex_count,
            first_point=self.first_point,
        )
        return {"count": count, "rules": self.sharpness.step_rules(self.step), **self.buffers}

    def kernel(self, name: str, file: str = "build.cl") -> Launcher:
        """A kernel of kernels/limit/table/."""
        return _kernel(self.runtime, self.sides, self.gridded, file, name)

    def read(self, buffer: cl.Buffer | None, count: int, dtype: Any = np.int32, first: int = 0) -> NDArray[Any]:
        """Some elements of one of its buffers. This waits."""
        array = np.empty(count, dtype)
        self.runtime.memory.read(array, buffer, first * array.itemsize)
        return array

    def count_children(self) -> Children | None:
        """What `refined` will make, once the faces are classified. None if no vertex is wanted."""
        if self.face_count > self.runtime.tuning.most_faces_to_count_unasked:
            wants_any = self.read(self.wanted, 1, bool, first=self.vertex_count)[0]
            if not wants_any:
                return None
        element_count = self.face_count + self.edge_count + self.vertex_count
        places = self.runtime.empty((element_count + 1, 4), np.int32)
        self.kernel("count_children").run(element_count, **self.arguments, wanted=self.wanted, places=places.base_data)
        scan(self.runtime, places)
        points, weights, edges, faces = total_of(self.runtime, places).tolist()
        return Children(points, weights, edges, faces, places) if faces else None

    def refined(self, children: Children) -> tuple[Part, tuple[Sparse, ...]]:
        """The next level's part, and the matrices that make its points: first those of faces, and then the others."""
        runtime = self.runtime
        face_points = int(total_of(runtime, children.places, self.face_count)[0]) if self.sides == 4 else 0
        first_point = self.first_point + self.vertex_count
        made = {
            "corners": runtime.memory.buffer(children.faces * self.sides * _INT_BYTES),
            "sides": runtime.memory.buffer(children.faces * self.sides * _INT_BYTES),
            "origins": runtime.memory.buffer(children.edges * 2 * _INT_BYTES),
            "halves": runtime.memory.buffer(children.edges * 2 * _INT_BYTES),
            "segments": runtime.memory.buffer(children.edges * CAGE_SEGMENT.itemsize),
            "vertices": runtime.memory.buffer(children.points * PART_VERTEX.itemsize),
        }
        fine = Part(
            runtime,
            self.sides,
            self.gridded,
            face_count=children.faces,
            corner_count=children.faces * self.sides,
            edge_count=children.edges,
            vertex_count=children.points,
            first_point=first_point,
            buffers=self.buffers | made | _NO_POLYGONS,
            sharpness=self.sharpness,
            step=self.step + 1,
            params=runtime.memory.buffer(children.faces * PATCH_PARAM.itemsize),
            numbers=runtime.memory.buffer(children.faces * _INT_BYTES),
            wanted=runtime.memory.buffer(children.points + 1),
        )
        matrix = Sparse(
            runtime,
            starts=runtime.empty(children.points + 1, np.int32),
            columns=runtime.empty(children.weights, np.int32),
            weights=runtime.empty((1, children.weights), wide_type(runtime)),
            column_count=first_point + face_points,
            rows=range(face_points, children.points),
            layers=range(1),
        )
        self.kernel("make_children").run(
            len(children.places),
            **self.arguments,
            wanted=self.wanted,
            places=children.places.base_data,
            params=self.params,
            numbers=self.numbers,
            first_new_point=first_point,
            **{f"new_{name}": buffer for name, buffer in made.items()},
            new_params=fine.params,
            new_numbers=fine.numbers,
            new_wanted=fine.wanted,
            row_starts=matrix.starts.base_data,
            columns=matrix.columns.base_data,
            row_weights=matrix.weights.base_data,
        )
        if face_points == 0:
            return fine, (matrix,)
        return fine, (replace(matrix, column_count=first_point, rows=range(face_points)), matrix)

    def with_sharpness_of(self, stage: Structure, numbers: Indices) -> Part:
        """The same part of a level whose sharpness was edited. `stage` is all of that level, as a new cage."""
        topology = stage.topology
        stage_corners = topology.polygons.corners_of(numbers)
        sides = self.read(self.buffers["sides"], self.corner_count)
        stage_sides = np.empty(2 * self.edge_count, np.int32)
        stage_sides[sides] = topology.sides[stage_corners]
        stage_sides[sides ^ 1] = topology.sides[stage_corners] ^ 1
        own_sides = np.full(2 * topology.edge_count + 1, NONE, np.int32)  # the last is for NONE itself
        own_sides[stage_sides] = np.arange(len(stage_sides))
        stage_vertices = np.empty(self.vertex_count, np.int32)
        stage_vertices[self.read(self.buffers["corners"], self.corner_count)] = topology.corners[stage_corners]

        sharpness = CageSharpness(stage)
        edges, directions = np.divmod(stage_sides[::2], 2)
        segments = sharpness.elements.segments[edges]
        segments[:, 0] += np.where(segments[:, 0] == NONE, 0, directions)
        vertices = sharpness.elements.vertices[stage_vertices]
        vertices[:, :2] = own_sides[vertices[:, :2]]
        buffers = _sharpness_buffers(self.runtime, sharpness, SharpElements(segments, vertices))
        return replace(self, buffers=self.buffers | buffers, sharpness=sharpness, step=0)


_NO_POLYGONS: dict[str, cl.Buffer | None] = {"starts": None, "faces": None, "on_polygon": None}


def whole_cage(runtime: Runtime, cage: Structure, ptex: Ptex) -> Part:
    """The part of level 0."""
    topology = cage.topology
    polygons = topology.polygons
    sharpness = CageSharpness(cage)
    arrays = {
        "corners": topology.corners,
        "sides": topology.sides,
        "origins": topology.origins,
        "halves": topology.halves,
    }
    if not cage.gridded:
        arrays |= {"starts": polygons.starts, "faces": polygons.face_of}
    buffers = _NO_POLYGONS | {name: uploaded(runtime, array, np.int32) for name, array in arrays.items()}
    if not cage.gridded:
        on_polygons = topology.corners[(polygons.sizes != ptex.size).repeat(polygons.sizes)]
        buffers["on_polygon"] = uploaded(runtime, marked(on_polygons, topology.vertex_count))

    params = np.zeros(len(polygons), PATCH_PARAM)
    params["face"] = np.where(ptex.counts > 0, ptex.first, NONE)
    return Part(
        runtime,
        ptex.size,
        cage.gridded,
        face_count=topology.face_count,
        corner_count=len(topology.corners),
        edge_count=topology.edge_count,
        vertex_count=topology.vertex_count,
        first_point=0,
        buffers=buffers | _sharpness_buffers(runtime, sharpness, sharpness.elements),
        sharpness=sharpness,
        step=0,
        params=uploaded(runtime, params),
        numbers=None,
        wanted=uploaded(runtime, np.zeros(topology.vertex_count + 1, bool)),
    )


def wide_type(runtime: Runtime) -> np.dtype[Any]:
    """The type of a table's weights and control points: float64, if the device has it."""
    return runtime.real(np.dtype(np.float64))


def uploaded(runtime: Runtime, array: NDArray[Any], dtype: Any = None) -> cl.Buffer:
    """A copy, as `dtype` if that is given."""
    return runtime.memory.pooled_copy(np.asarray(array, dtype))


def _sharpness_buffers(
    runtime: Runtime, sharpness: CageSharpness, elements: SharpElements
) -> dict[str, cl.Buffer | None]:
    return {
        "segments": uploaded(runtime, elements.segments),
        "vertices": uploaded(runtime, elements.vertices),
        "weights": uploaded(runtime, sharpness.weights, wide_type(runtime)),
        "sharp_vertices": uploaded(runtime, sharpness.sharp_vertices),
    }


@memoized
def _kernel(runtime: Runtime, sides: int, gridded: bool, file: str, name: str) -> Launcher:
    outer_slots = [SLOTS[sides].index(point) for point in sectors.OUTER[sides]]
    wide = c_type(wide_type(runtime))
    constants: dict[str, Constant] = {
        "SIDES": sides,
        "ANY_FACES": not (gridded and runtime.tuning.has_gridded_table_program),
        "REAL": wide,
        "WIDE": wide,
        "OUTER_COUNT": len(outer_slots),
        "OUTER_SLOTS": "{" + ", ".join(map(str, outer_slots)) + "}",
        "HIGH_VALENCE_POINTS": high_valence_matrices(sides, 0).shape[1],
        "MOST_FACES_IF_CLOSED": sectors.MOST_FACES_IF_CLOSED,
        "MOST_FACES_OTHERWISE": sectors.MOST_FACES_OTHERWISE,
        "SHARP_ALONG_X": sectors.SHARP_ALONG_X,
        "SHARP_ALONG_Y": sectors.SHARP_ALONG_Y,
    }
    return runtime.kernel(f"limit/table/{file}", name, **constants)
