"""How work is cut up on each kind of device. This table is the only place where CPUs and GPUs are told apart.

A CPU has a few fast cores. It wants few work-items, each with a long run through memory, done in vectors. A GPU has
thousands of slow lanes. It wants little work for each work-item, with neighbouring work-items at neighbouring
addresses. Both run the same kernels, in which most of these values become constants.

A work-group size here is a wish. `Compiler.kernel` lowers it where a device or a kernel allows less.
"""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple


class SortTuning(NamedTuple):
    """The shape of the bitonic sort. kernels/compute/sort.cl explains the terms."""

    lane_bits: int  # a pack has 2**lane_bits elements
    depth: int  # the steps that a work-item takes in registers
    run: int  # how often a work-item of a global merge repeats
    reach: int  # the most steps between tiles that a local merge takes
    batch: int  # the elements that are fetched at once
    tile_bytes: int  # at most
    tile_group: int  # the work-items that share a tile
    merge_group: int  # the work-group of a global merge


_CPU_SORT = SortTuning(lane_bits=3, depth=4, run=64, reach=0, batch=8, tile_bytes=2**17, tile_group=1, merge_group=1)
_SMALL_GPU_SORT = SortTuning(
    lane_bits=0, depth=4, run=1, reach=3, batch=8, tile_bytes=2**15, tile_group=256, merge_group=128
)
_LARGE_GPU_SORT = _SMALL_GPU_SORT._replace(depth=5, reach=0, batch=4, tile_group=128)


class SliceTuning(NamedTuple):
    """How a batch of queries is sliced into launches (query/slices.py)."""

    least_timed: int  # the queries for each compute unit in the first launch, where the host waits
    untimed: int  # the queries for each compute unit in every launch, where it does not
    run_length: int  # the neighbouring queries that stay together


def _either(*, cpu: Any, gpu: Any) -> Any:
    return field(metadata={"cpu": cpu, "gpu": gpu})


@dataclass(frozen=True)
class Tuning:
    """One column of the table."""

    # ---- Memory

    # A CPU's kernels read and write NumPy arrays in place. A GPU has memory of its own.
    shares_host_memory: bool = _either(cpu=True, gpu=False)
    # The share of the device's memory that may lie idle in its pool, if that is more than any pool may keep. A GPU's
    # driver takes longer to make and free a buffer than most kernels take to fill it.
    idle_memory_share: float = _either(cpu=0.0, gpu=1 / 32)
    # On a GPU, neighbouring work-items share a row of more than four numbers, so that they touch memory in order.
    spreads_wide_rows: bool = _either(cpu=False, gpu=True)
    # A CPU core waits for memory, unless it has asked early. A GPU runs other work-items meanwhile.
    prefetches: bool = _either(cpu=True, gpu=False)
    # The type in which refinement works out the numbers of points. In 64 bits, a CPU's compiler folds the steps between
    # neighbours into its addresses. A GPU would take two instructions and two registers for each.
    index_type: str = _either(cpu="long", gpu="int")
    # For kernels in which a work-item does one small thing. It fills whole warps, and a CPU's driver loops over it.
    group: int = _either(cpu=128, gpu=128)

    # ---- Kernels that share out a count (compute/dispatch.py)

    # A work-item takes a run of indices on a CPU, to stay in its cache lines. On a GPU, neighbours take neighbours.
    takes_runs: bool = _either(cpu=True, gpu=False)
    dispatch_group: int = _either(cpu=1, gpu=256)
    # Work-groups for each compute unit, at most. A GPU hides the wait for memory behind many. But a count on the
    # device may turn out to be small, and then the groups beyond it are a waste.
    direct_groups: int = _either(cpu=4, gpu=512)
    indirect_groups: int = _either(cpu=4, gpu=32)
    # The work-items that fill each of many small arrays.
    fill_many_group: int = _either(cpu=1, gpu=128)

    # ---- Prefix sums (compute/scan.py)

    # The values that one work-item adds up, at least. A CPU saves launches with long runs, and a GPU needs many
    # work-items. What one work-group covers takes one launch, and anything longer takes two.
    scan_run: int = _either(cpu=2**15, gpu=16)
    scan_group: int = _either(cpu=1, gpu=256)

    # ---- Sorting

    # A CPU core sorts a tile alone, in vectors of 8, inside its L2 cache. A GPU's work-group shares a tile in local
    # memory. With few keys a GPU mostly waits for launches, so local merges reach into other tiles to save some.
    # With many it waits for memory, so each pass takes one more step.
    most_keys_in_small_sort: int = _either(cpu=2**19, gpu=2**19)
    small_sort: SortTuning = _either(cpu=_CPU_SORT, gpu=_SMALL_GPU_SORT)
    large_sort: SortTuning = _either(cpu=_CPU_SORT, gpu=_LARGE_GPU_SORT)
    # With fewer steps unrolled, a CPU's drivers compile the sort in a tenth of the time.
    plain_sort: SortTuning = _either(cpu=_CPU_SORT._replace(depth=1, batch=1), gpu=_SMALL_GPU_SORT)
    # Keys with few bits take a CPU a pass or two of a radix sort, with digits of this many bits. A GPU's work-items
    # have no room to count so many values, so it keeps to the bitonic sort.
    most_radix_bits: int = _either(cpu=12, gpu=0)

    # ---- One step of refinement (refine/steps.py)

    # On a CPU a work-item does a batch of tasks, since starting one costs more than a task. On a GPU it does one.
    step_batched: bool = _either(cpu=True, gpu=False)
    step_group: int = _either(cpu=1, gpu=128)
    # The block of old cells in one task. A CPU reuses the rows that it has just read. A GPU's block is what its
    # work-group has room to gather in local memory.
    step_block_rows: int = _either(cpu=16, gpu=2)
    step_block_columns: int = _either(cpu=256, gpu=1)
    # With quads, a GPU's work-item goes up one new column instead, over this many old rows. Its neighbours then write
    # neighbouring numbers, with nothing to gather. 0 keeps to blocks.
    step_column_rows: int = _either(cpu=0, gpu=8)
    # The neighbours of a vertex that are read at once, so that a GPU's waits for them overlap.
    step_ring_reads: int = _either(cpu=1, gpu=3)
    # The first step on polygons needs each face's centre several times. A GPU would rather work it out again, for
    # faces of up to this many sides, than wait for another launch.
    most_sides_to_recompute: int = _either(cpu=0, gpu=12)
    # The program for one size of grid takes up to a second to compile, and saves about 3 ns a point over the one for
    # all sizes. So `subdivide` does without it until it has made this many points. A GPU's small blocks always need it.
    points_before_sized_step: int = _either(cpu=2**20, gpu=0)

    # ---- Fused levels (refine/fused.py)

    # Fusing smooth levels saves a GPU launches and memory traffic. It needs barriers, which are slow on a CPU.
    fuses_smooth_levels: bool = _either(cpu=False, gpu=True)
    # Fusing linear levels pays on both. A CPU fills bands of long rows. A GPU's work-item goes a short way up a column.
    fuses_linear_levels: bool = _either(cpu=True, gpu=True)
    linear_in_columns: bool = _either(cpu=False, gpu=True)
    linear_run: int = _either(cpu=256, gpu=8)
    linear_band: int = _either(cpu=16, gpu=1)
    linear_group: int = _either(cpu=64, gpu=128)
    # Going back, a CPU sums each band in one pass. A GPU's short runs would leave nearly as many sums as points.
    fuses_linear_transpose: bool = _either(cpu=True, gpu=False)

    # ---- The transpose of a step, and listing faces: long runs and batches on a CPU, single ones on a GPU

    transpose_run: int = _either(cpu=256, gpu=1)
    transpose_batch: int = _either(cpu=64, gpu=1)
    transpose_group: int = _either(cpu=4, gpu=128)
    # From this many new points on, a CPU compiles a program for the size of a small grid, and does it all in one task.
    points_for_sized_transpose: float = _either(cpu=2**16, gpu=float("inf"))
    faces_batch: int = _either(cpu=512, gpu=1)
    faces_group: int = _either(cpu=1, gpu=128)

    # ---- Stencils

    # The work-items that share a row, if rows are this long on average. Alone, a GPU's lane would take too long.
    stencil_team: int = _either(cpu=1, gpu=64)
    # Vertices are coloured one after another. On a GPU a warp shares each one, so that its waits for memory overlap.
    colouring_group: int = _either(cpu=1, gpu=32)

    # ---- The limit surface

    # Asking whether a level of the patch table is the last means waiting for the device. Up to this many faces, it is
    # quicker to count the level's children in any case.
    most_faces_to_count_unasked: int = _either(cpu=2**11, gpu=2**17)
    # A CPU builds the table sooner in a program that knows that all faces are quads, or for Loop triangles.
    has_gridded_table_program: bool = _either(cpu=True, gpu=False)
    # A CPU finds the patches of a batch of samples in vectors, and prefetches them while it goes on.
    evaluate_batch: int = _either(cpu=64, gpu=1)
    evaluate_group: int = _either(cpu=16, gpu=128)
    # A work-item that stores a polynomial holds all of it in registers, so the groups are smaller than usual.
    store_group: int = _either(cpu=64, gpu=64)
    # A CPU reads a float32 coefficient as one vector of four. On a GPU the padding would cost bandwidth.
    pads_coefficients: bool = _either(cpu=True, gpu=False)
    # The rings of each extraordinary patch whose polynomials are stored, and the most polynomials that this may add.
    # Each ring leaves a quarter of the rest. A GPU stores more, since one sample that is not stored holds up its warp.
    stored_rings: int = _either(cpu=3, gpu=5)
    most_stored_ring_patches: int = _either(cpu=800_000, gpu=4_000_000)
    # On a CPU those polynomials share the host's memory with the patch table and its building.
    most_stored_bytes: float = _either(cpu=200e6, gpu=float("inf"))
    # Going back (limit/transposed.py), a work-item adds up a segment of samples. Long ones leave a CPU fewer sums to
    # pass on, and short ones give a GPU more work-items. A GPU also shares out the control points of each patch.
    least_segment_length: int = _either(cpu=256, gpu=16)
    patch_team: int = _either(cpu=1, gpu=16)

    # ---- Integrals

    # A CPU takes a whole row of a cell's Gauss points in one vector. A GPU has no registers for that.
    integral_lanes: int = _either(cpu=8, gpu=1)
    # A work-item integrates one patch. Those take very different times, so groups are small.
    integral_group: int = _either(cpu=16, gpu=32)

    # ---- Tessellation

    # A CPU evaluates several samples at once, and judges several triangles at once, in vectors.
    tessellation_lanes: int = _either(cpu=16, gpu=1)
    # The work-items that share a row of samples. A GPU's neighbours then write neighbouring numbers.
    dicing_team: int = _either(cpu=1, gpu=8)
    # The triangles among which one work-item finds those to split. A GPU's work-item waits for each of those in turn.
    split_block: int = _either(cpu=32, gpu=8)
    # Displacing takes several passes over its samples, and checking several over its probes. A CPU takes as many at
    # once as stay in its cache, and a GPU enough to be worth the launches.
    displacement_batch: int = _either(cpu=2**16, gpu=2**19)
    displaced_probes: int = _either(cpu=2**18, gpu=2**21)

    # ---- Queries

    # Queries take very different times, and a work-group lasts as long as its slowest, so groups are small.
    query_group: int = _either(cpu=16, gpu=32)
    # For working pieces out and bounding their cells, which takes many registers.
    piece_group: int = _either(cpu=64, gpu=64)
    # The cells that a batch of surfaces has beyond one for each piece. Smaller ones are flatter, but fill a cache.
    spare_cells: int = _either(cpu=25_000, gpu=100_000)
    # The rings of each extraordinary patch that are stored for queries: as many as make this many pieces, but no fewer
    # than the least. A GPU stores more, since one query that works a ring out holds up its warp.
    most_ring_pieces: int = _either(cpu=12_000, gpu=400_000)
    least_query_rings: int = _either(cpu=2, gpu=7)
    # All that gives way to this limit, which is less on a CPU, since that shares its memory with the host.
    most_query_bytes: float = _either(cpu=400e6, gpu=2e9)
    # Sorted queries meet the same cells, but their own arrays are then read and written in no order. That pays only if
    # the cells are too many for the device's cache, or on a CPU for nearest points, which look at many cells each.
    least_cells_to_sort_rays: int = _either(cpu=150_000, gpu=4_000_000)
    least_cells_to_sort_points: int = _either(cpu=0, gpu=4_000_000)
    # Where the host waits, it starts with a launch that is short even if its queries are the costliest, and then goes
    # by the clock. Where it does not, a launch is as large as a display's watchdog should bear.
    # On a CPU, a point may have to look at a whole surface, but a ray is cheap: there each launch counts, and so does
    # the cache that a long run of neighbours shares. A GPU idles through the slowest query of each launch.
    point_slices: SliceTuning = _either(
        cpu=SliceTuning(least_timed=16, untimed=2**16, run_length=16),
        gpu=SliceTuning(least_timed=2048, untimed=2048, run_length=64),
    )
    ray_slices: SliceTuning = _either(
        cpu=SliceTuning(least_timed=512, untimed=2**16, run_length=128),
        gpu=SliceTuning(least_timed=2**14, untimed=2**14, run_length=64),
    )
    # The queries that are sorted at once. That sort cannot be interrupted.
    query_batch: int = _either(cpu=2**21, gpu=2**24)


CPU = Tuning(**{entry.name: entry.metadata["cpu"] for entry in fields(Tuning)})
GPU = Tuning(**{entry.name: entry.metadata["gpu"] for entry in fields(Tuning)})


def tuning_for(kind: str, name: str = "") -> Tuning:
    """The column for a kind of device with some name. An accelerator is treated as a GPU.

    So is Mesa's llvmpipe, which emulates one on a CPU. It ends a work-item's loops after 65,535 rounds, and would
    silently cut the CPU's long runs short.
    """
    return CPU if kind == "cpu" and "llvmpipe" not in name else GPU
