"""Tying the surface to the scan with springs, in both directions (kernels/fit/pairs.cl).

From the scan: each point pulls at its *foot*, the nearest place on the surface. Its weight falls with the fourth power
of its distance beyond a cutoff, and soon to 0, so outliers do not pull. The cutoff follows the median distance. It is
raised for a point whose neighbours lie off the surface in the same way, since that is a feature which is not yet
fitted. A point whose normal opposes that of its foot does not pull.

From the surface: each of many fixed *sites* looks for its nearest point. There are three cases.

        points    . . . . .           . . . . . .
        surface   ---o----.    o    .------------------o----
                     a     `---b---'                   c

a. It lies among the points. It needs no spring.
b. It lies off the scan, by more than the points' spacing explains, as a web does. It is pulled to the nearest point,
   and that pull lingers.
c. The scan has never covered it: no point was ever near, or above it and within reach. It is held where it started.

The *reach* follows how far the points were from the surface at the start.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import read
from subdivlab.compute.scan import scan as add_up, total_of
from subdivlab.compute.structs import pack, struct, vector
from subdivlab.errors import MeshError
from subdivlab.fit.inputs import Target
from subdivlab.fit.scan import Scan
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.ptex import cells
from subdivlab.query.bottom_level import BottomLevel
from subdivlab.query.cells import PIECE_ID

_CUTOFF = 6  # times the median distance, which is 4 standard deviations of Gaussian noise
_CUTOFF_FALL = 0.3  # the share of it that is left after an iteration, at least
_LEAST_CUTOFF = 1e-4  # of the cage's size
_INSIDE_OUT = 0.75  # the share of the normals that must oppose the cage's, for it to count as facing the other way

_LEAST_SITES = 6000  # with fewer, a fit raises webs between them
_PULL = 8  # the weight of all sites together, if all are pulled, beside that of all points
_LINE_SPACING = 0.03  # of the cage's size. Scanners leave lines, whose neighbouring points say nothing of the gaps
_REACH = 2  # times the distance within which most points were at the start
_MOST_POINTS = 0.9  # that share
_FURTHEST_DRAG = 2  # times the reach, unless much of the surface is unscanned

# Shares of the sites that the scan does not cover.
_SOME_UNSCANNED = 0.02  # from which the scan has rims. In any other, what looks like one is the edge of a thin part
_MUCH_UNSCANNED = 0.2

# A pull is not exact, and may take a gap in the scan for a web. So it is weaker, and is forgotten sooner, if the start
# is too near to make webs, and as the points are met.
_PULL_MEMORY = 0.95  # the share of it that is left an iteration later. With none, its web would grow back
_RISKY_REACHES = (0.05, 0.15)  # as shares of the cage's size: from no pull to all of it
_CROSSED = 0.05  # the share of opposed normals that shows a part lying across its points, which only a pull brings back
_RISK_IF_CROSSED = 0.5
_ROUGH_FIT = 0.02  # the misfit, as a share of the spacing, below which the pull fades

# The `spacing` is the scan's usual one, and the `line_spacing` what it may be across the scan's lines.
# The `normal_sign` turns the scan's normals to agree with the cage's.
GATES = struct("Gates", cutoff=np.float32, spacing=np.float32, line_spacing=np.float32, normal_sign=np.float32)
SITE_RULES = struct(
    "SiteRules",
    pull=np.float32,  # the weight of one site's full pull
    near_hold=np.float32,  # and of its `Holds`
    far_hold=np.float32,
    memory=np.float32,
    reach=np.float32,
    furthest_drag=np.float32,  # how far from where it started a site may be pulled
    has_rims=np.int32,
)
# Whether the scan has ever been seen to cover a site, and the share of the full pull that it had last.
SITE_HISTORY = struct("SiteHistory", is_scanned=np.int32, pull=np.float32)


@cache
def foot_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest place to a point: the `offset` from there to the point, the surface's normal, and where it is."""
    return struct("Foot", offset=vector(real, 4), normal=vector(real, 4), at=vector(real, 2), piece=PIECE_ID)


@cache
def spring_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """A spring at a place on the surface. It answers a movement m with `force - axis (axis · m) - axis.w m`.

    `force.w` is its tension: the size of that part of the force which is along the axis.
    """
    return struct("Spring", axis=vector(real, 4), force=vector(real, 4))


class Misfit(NamedTuple):
    """How far the points are from the surface, without the outliers."""

    weight: float  # of them all
    squares: float  # the weighted sum of their squared distances
    unmet: float  # the weight of those that are not as good as on the surface
    median: float  # of their distances

    @property
    def rms(self) -> float:
        return math.sqrt(self.squares / self.weight) if self.weight else 0.0


class Holds(NamedTuple):
    """The weight that keeps all of the sites in place together, if the scan covers none."""

    near: float  # if their search finds a point
    far: float  # if it does not


class Pairs:
    """The springs between a scan and a surface that moves. The points' come first, and then the sites'.

    Attributes:
        places: where on the surface each spring is. A site with no spring is a miss.
        springs: of `spring_type`.
        distances: from each point to the surface, on the host.
    """

    def __init__(self, surface: LimitSurface, target: Target) -> None:
        self._surface = surface
        self._bottom = BottomLevel([surface])
        self._runtime = runtime = self._bottom.runtime
        self._scan = Scan(target, self._bottom)
        size = float(np.ptp(surface.cage.points, axis=0).max())
        self._line_spacing = max(self._scan.spacing, _LINE_SPACING * size)
        real = self._bottom.real
        point_count = self._scan.count

        self._site_faces, self._site_uvs = _site_coordinates(surface, real)
        self.site_count = len(self._site_faces)
        self._first_sites = self._evaluated_sites()["points"]
        self._histories = runtime.memory.pooled_copy(np.zeros(self.site_count, SITE_HISTORY))
        self._unscanned_count = self._new_counter()

        count = point_count + self.site_count
        self._faces = runtime.empty(count, np.int32)
        self._uvs = runtime.empty((count, 2), real)
        self.places = Coordinates(self._faces, self._uvs, (count,), on_device=True)
        self.springs = runtime.memory.buffer(count * spring_type(real).itemsize)
        self._feet = runtime.memory.buffer(point_count * foot_type(real).itemsize)
        self._trusts = runtime.memory.buffer(point_count * real.itemsize)

        self.distances = self._find_feet(has_feet=False)
        if not np.isfinite(self.distances).all():
            raise MeshError("The cage has no surface to fit, or the points are too far from it.")
        sampled = self.distances[self._scan.sampled]
        self._reach = _REACH * float(np.quantile(sampled, _MOST_POINTS))
        self._median = float(np.median(sampled))
        self._cutoff = max(_CUTOFF * self._median, _LEAST_CUTOFF)
        self._normal_sign = 1
        self.misfit, opposed = self._pair_points()
        if opposed > _INSIDE_OUT * self.misfit.weight:
            self._normal_sign = -1
            self.misfit, opposed = self._pair_points()
        self._web_risk = float(np.interp(self._reach / size, _RISKY_REACHES, [0, 1]))
        if opposed > _CROSSED * self.misfit.weight:
            self._web_risk = max(self._web_risk, _RISK_IF_CROSSED)

    def follow(self, points: cla.Array) -> None:
        """Pair the scan's points with the surface that the cage now has."""
        self._surface = self._surface.replace(points=points)
        self._bottom = BottomLevel([self._surface], refit_of=self._bottom)
        self.distances = self._find_feet(has_feet=True)
        self._median = float(np.median(self.distances[self._scan.sampled]))
        self._cutoff = max(_CUTOFF * self._median, _CUTOFF_FALL * self._cutoff, _LEAST_CUTOFF)
        self.misfit, _ = self._pair_points()

    def pair_sites(self, holds: Holds) -> None:
        """Give the sites their springs."""
        rules = self._site_rules(holds)
        self._unscanned_count = self._new_counter()
        sites = self._evaluated_sites()
        self._scan.search(
            "pair_sites",
            self.site_count,
            **self._scan.arguments,
            gates=self._gates(),
            rules=rules,
            sparse_nodes=self._scan.sparse_nodes,
            spacings=self._scan.spacings,
            feet=self._feet,
            trusts=self._trusts,
            site_faces=self._site_faces.base_data,
            site_uvs=self._site_uvs.base_data,
            first_sites=self._first_sites.base_data,
            sites=sites["points"].base_data,
            site_normals=sites["normals"].base_data,
            histories=self._histories,
            unscanned_count=self._unscanned_count,
            faces=self._faces.base_data,
            uvs=self._uvs.base_data,
            springs=self.springs,
        )

    def site_distances(self) -> Reals:
        """From each site to the nearest point."""
        sites = self._evaluated_sites()["points"]
        distances = self._runtime.empty(self.site_count, self._bottom.real)
        arguments = {"sites": sites.base_data, "distances": distances.base_data}
        self._scan.search("measure_sites", self.site_count, **self._scan.arguments, **arguments)
        return read(self._runtime, distances)

    def _find_feet(self, *, has_feet: bool) -> Reals:
        distances = self._runtime.empty(self._scan.count, self._bottom.real)
        self._scan.search(
            "find_feet",
            self._scan.count,
            self._scan.order,
            **self._bottom.arguments,
            scan_points=self._scan.arguments["scan_points"],
            has_feet=has_feet,
            feet=self._feet,
            faces=self._faces.base_data,
            uvs=self._uvs.base_data,
            distances=distances.base_data,
        )
        return read(self._runtime, distances)

    def _pair_points(self) -> tuple[Misfit, float]:
        """The misfit, and the weight of the points whose normals oppose the surface's."""
        tallies = self._runtime.empty((self._scan.count + 1, 4), self._bottom.wide)
        self._scan.search(
            "pair_points",
            self._scan.count,
            self._scan.order,
            **self._scan.arguments,
            spacings=self._scan.spacings,
            gates=self._gates(),
            feet=self._feet,
            trusts=self._trusts,
            springs=self.springs,
            tallies=tallies.base_data,
        )
        add_up(self._runtime, tallies)
        weight, squares, opposed, unmet = total_of(self._runtime, tallies).tolist()
        return Misfit(weight, squares, unmet, self._median), opposed

    def _site_rules(self, holds: Holds) -> bytes:
        unscanned_count = np.empty(1, np.int32)  # as of the iteration before
        self._runtime.memory.read(unscanned_count, self._unscanned_count)
        unscanned = int(unscanned_count[0]) / self.site_count
        roughness = min(self.misfit.rms / (_ROUGH_FIT * self._scan.spacing), 1)
        return pack(
            SITE_RULES,
            pull=_PULL * self._web_risk * roughness * self.misfit.weight / self.site_count,
            near_hold=holds.near / self.site_count,
            far_hold=holds.far / self.site_count,
            memory=_PULL_MEMORY * self._web_risk * roughness,
            reach=self._reach,
            furthest_drag=self._reach if unscanned > _MUCH_UNSCANNED else _FURTHEST_DRAG * self._reach,
            has_rims=unscanned > _SOME_UNSCANNED,
        )

    def _evaluated_sites(self) -> dict[str, Any]:
        at = Coordinates(self._site_faces, self._site_uvs, (self.site_count,), on_device=True)
        return evaluate(geometry_of(self._surface).polynomials, at, {"points": None, "normals": None})

    def _new_counter(self) -> cl.Buffer:
        return self._runtime.memory.upload(np.zeros(1, np.int32))

    def _gates(self) -> bytes:
        return pack(
            GATES,
            cutoff=self._cutoff,
            spacing=self._scan.spacing,
            line_spacing=self._line_spacing,
            normal_sign=self._normal_sign,
        )


def _site_coordinates(surface: LimitSurface, real: np.dtype[Any]) -> tuple[cla.Array, cla.Array]:
    """`face` and `uv` of the centres of the cells that some level cuts the Ptex faces into, apart from holes."""
    topology = topology_of(surface)
    ptex = topology.ptex
    level = 1
    while 0 < ptex.count * 4**level < _LEAST_SITES:
        level += 1
    origins, sizes = cells(ptex.size, level)
    centres = origins + sizes[:, None] * ORIGINS[ptex.size][: ptex.size].mean(axis=0)
    face = np.arange(ptex.count, dtype=np.int32).repeat(len(centres))
    uv = np.tile(centres.astype(real), (ptex.count, 1))
    is_visible = surface.find(face, uv) >= 0
    if not is_visible.any():
        raise MeshError("The cage has no surface to fit.")
    return topology.runtime.array(face[is_visible]), topology.runtime.array(uv.compress(is_visible, axis=0))
