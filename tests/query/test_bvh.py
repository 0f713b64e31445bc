"""BVHs, read back and walked on the host."""

import numpy as np
import pytest

from subdivlab.compute.device import runtime_of
from subdivlab.compute.dispatch import Count
from subdivlab.query import bvh

EMPTY = np.array([[np.inf] * 3, [-np.inf] * 3])


def random_boxes(count, dtype, seed=0):
    random = np.random.default_rng(seed)
    middles, radii = random.normal(size=(count, 3)), random.uniform(0, 0.1, (count, 3))
    return np.stack([middles - radii, middles + radii], axis=1).astype(dtype)


def union(boxes):
    boxes = np.array([EMPTY, *boxes])
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def built(device, boxes, starts, **options):
    buffer = bvh.new_boxes(runtime_of(device), boxes.dtype, len(boxes))
    runtime_of(device).memory.write(buffer, np.pad(boxes, [(0, 0), (0, 0), (0, 1)]))
    return bvh.build(runtime_of(device), boxes.dtype, buffer, np.array(starts), **options)


def check(device, tree, boxes, starts):
    """Assert that each tree reaches each of its boxes once, and that a child's box is the union of those below it."""
    node_counts = np.empty(tree.shape.level_count + 1, np.int32)
    runtime_of(device).memory.read(node_counts, tree.shape.node_counts)
    assert node_counts[-1] == 0  # so the kernels' stacks are deep enough
    assert node_counts.sum() <= bvh.most_nodes_for(len(boxes), len(starts) - 1)
    nodes = np.empty(node_counts.sum(), bvh.node_type(boxes.dtype))
    bounds = np.empty((len(starts) - 1, 2, 4), boxes.dtype)
    runtime_of(device).memory.read(nodes, tree.nodes)
    runtime_of(device).memory.read(bounds, tree.bounds)

    def leaves_under(node):
        found = []
        for lane, child in enumerate(nodes["children"][node].tolist()):
            box = nodes["planes"]["lanes"][node, :, lane].reshape(2, 3)
            if not np.array_equal(box, EMPTY):
                below = [~child] if child < 0 else leaves_under(child)
                assert np.array_equal(box, union(boxes[below]))
                found += below
        return found

    for root, (first, end, bound) in enumerate(zip(starts[:-1], starts[1:], bounds, strict=True)):
        filled = first + np.flatnonzero(np.isfinite(boxes[first:end, 0, 0]))
        assert sorted(leaves_under(root)) == filled.tolist()
        np.testing.assert_array_equal(bound[:, :3], union(boxes[first:end]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("starts", [[0, 1], [0, 2], [0, 5], [0, 16], [0, 257], [0, 1, 2, 19, 20, 300, 303]], ids=str)
def test_each_segment_reaches_its_leaves_once_through_tight_boxes(device, starts, dtype):
    boxes = random_boxes(starts[-1], dtype)
    check(device, built(device, boxes, starts), boxes, starts)


@pytest.mark.parametrize("distinct", [1, 3])
def test_equal_morton_codes_lose_no_leaf(device, distinct):
    boxes, starts = random_boxes(distinct, "f4").repeat(300 // distinct, axis=0), [0, 130, 300]
    check(device, built(device, boxes, starts), boxes, starts)


@pytest.mark.parametrize("count", [16, 128, 4000])
def test_boxes_that_crowd_toward_a_point_make_no_deeper_tree(device, count):
    boxes = (random_boxes(count, "f8") * 0.5 ** (np.arange(count) // 2 % 14)[:, None, None] ** 3).astype("f4")
    check(device, built(device, boxes, [0, count]), boxes, [0, count])


def test_empty_boxes_are_never_reached(device):
    boxes, starts = random_boxes(200, "f4"), [0, 1, 40, 200]
    boxes[:40] = boxes[::3] = EMPTY
    check(device, built(device, boxes, starts), boxes, starts)


@pytest.mark.parametrize("count", [0, 1, 77])
def test_a_count_leaves_out_the_boxes_beyond_it(device, count):
    boxes = random_boxes(100, "f4")
    boxes[count:] = EMPTY
    check(device, built(device, boxes, [0, 100], count=Count(count)), boxes, [0, 100])


def test_a_refit_keeps_the_shape_and_holds_the_new_boxes(device):
    before, after, starts = random_boxes(300, "f4"), random_boxes(300, "f4", seed=1), [0, 100, 300]
    before[::7] = after[::5] = EMPTY
    first = built(device, before, starts)
    second = built(device, after, starts, shape=first.shape)
    assert second.shape is first.shape
    check(device, second, after, starts)
    check(device, first, before, starts)
