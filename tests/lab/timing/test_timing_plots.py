import io
import itertools
import uuid

import numpy as np
import pytest
from matplotlib.figure import Figure

import subdivlab as sl
from subdivlab.lab import timing
from subdivlab.lab.timing import sweeps
from subdivlab.lab.timing.chain import Chain

KEYS = np.random.default_rng(0).random(200_000, np.float32)


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.add_subplot()
    figure.savefig(io.BytesIO())


def sort_profile(device, keys=KEYS):
    with sl.profile() as profile:
        sl.bitonic_sort(keys, device=device)
    return profile


def bars(ax):
    """The start and the width of each bar of a timeline, by lane."""
    lanes = [[path.get_extents().bounds[::2] for path in each.get_paths()] for each in ax.collections[1:]]
    return dict(zip([label.get_text() for label in ax.get_yticklabels()], np.array(lanes, object), strict=True))


def test_the_timeline_has_a_bar_as_long_as_each_event(device, ax):
    profile = sort_profile(device)
    assert profile.plot(ax) is ax
    assert "(ms)" in ax.get_xlabel()
    widths = [width for _, width in bars(ax)["local_merge"]]
    assert widths == pytest.approx([1e3 * event.seconds for event in profile.events if event.name == "local_merge"])


@pytest.mark.parametrize("compiles", [False, True])
def test_compile_time_is_cut_out_of_the_timeline_unless_asked_for(device, ax, compiles):
    x = device.empty(4)
    device.fill(x, 0)
    with sl.profile() as profile:
        device.fill(x, 1)
        device.compile(f"kernel void f(int x) {{}} // {uuid.uuid4()}")
        device.fill(x, 2)
    first, build, second = profile.events
    found = bars(timing.plot_timeline(profile, ax, compiles=compiles))
    gap = second.start - first.start - (0 if compiles else build.seconds)
    assert found["fill"][1][0] - found["fill"][0][0] == pytest.approx(1e3 * gap)
    assert ("source.cl" in found) == compiles != ("compiling" in ax.get_title("right"))


@pytest.mark.parametrize("plot", [timing.plot_timeline, timing.plot_kernel_times])
def test_an_empty_profile_can_be_plotted_and_other_things_cannot(ax, plot):
    with sl.profile() as profile:
        pass
    assert plot(profile, ax) is ax
    with pytest.raises(TypeError, match="profile"):
        plot([1], ax)


def test_kernel_times_are_medians_with_their_range(device, ax):
    repeats = [sort_profile(device) for _ in range(3)]
    timing.plot_kernel_times(repeats, ax)
    row = [label.get_text() for label in ax.get_yticklabels()].index("local_merge")
    low, middle, high = sorted(1e3 * each.totals()["local_merge"] for each in repeats)
    assert ax.patches[row].get_width() == pytest.approx(middle)
    assert ax.collections[0].get_segments()[row][:, 0] == pytest.approx([low, high])


@pytest.mark.parametrize("plot", [timing.plot_timeline, timing.plot_kernel_times, timing.plot_sort_stages])
def test_a_plot_of_a_profile_names_its_device(device, ax, plot):
    assert device.label in plot(sort_profile(device), ax).get_title("left")


def test_the_stages_add_up_to_the_sort(device, ax):
    profile = sort_profile(device)
    timing.plot_sort_stages(profile, ax)
    assert sum(bar.get_height() for bar in ax.patches) == pytest.approx(1e3 * sum(profile.totals().values()))
    assert len(ax.containers[0]) == 1 + [event.name for event in profile.events].count("local_merge")
    with pytest.raises(ValueError, match="same shape"):
        timing.plot_sort_stages([profile, sort_profile(device, KEYS[:9])], ax)


@pytest.mark.parametrize("length", [1, 2, 11, 16])
def test_the_comparators_as_drawn_sort_and_do_not_touch(ax, length):
    keys = np.random.default_rng(0).permutation(length)
    timing.plot_network(ax=ax, keys=keys)
    drawn = sorted((x, a, b) for each in ax.collections if each.get_gid() for (x, a), (_, b) in each.get_segments())
    assert all(one[0] < other[0] or one[2] < other[1] for one, other in itertools.pairwise(drawn))
    for _, low, high in drawn:
        keys[[int(low), int(high)]] = sorted(keys[[int(low), int(high)]])
    assert keys.tolist() == list(range(length))


def test_too_large_a_network_is_refused(ax):
    with pytest.raises(ValueError, match="limit is 64"):
        timing.plot_network(10**6, ax)


def test_all_ways_of_running_the_chain_do_the_same(device):
    expected, count = np.zeros(1000), 1000
    for _ in range(12):
        expected[:count] += 1
        count -= count // 16
    chain = Chain(device, 1000, 12)
    for way in chain.direct, chain.indirect, chain.read_back, chain.recording.replay:
        device.fill(chain.values, 0)
        way()
        np.testing.assert_array_equal(chain.values.get(), expected)


def test_a_sweep_keeps_the_first_call_apart_and_plots_median_and_range(device, ax, monkeypatch):
    clock, costs, done = [0.0], iter([100, 3, 1, 2, 50, 4, 8, 5]), []
    monkeypatch.setattr(sweeps.time, "perf_counter", lambda: clock[0])
    ways = {"way": lambda: clock.__setitem__(0, clock[0] + next(costs))}
    sweep = sweeps.measure("Title", "size (bytes)", [10, 20], lambda _: ways, device, 3, done.append)
    assert (sweep.warm_up, done) == (98 + 45, [0.5, 1])
    assert sweep.plot(ax).lines[0].get_xydata().tolist() == [[10, 2000], [20, 5000]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1000, 3000, 4000, 8000}


@pytest.mark.parametrize(
    ("sweep", "names", "unit"),
    [
        (lambda **o: timing.sweep_sort([1, 4, 100], **o), ["subdivlab", "NumPy, on the host", "PyOpenCL"], "(ms)"),
        (
            lambda **o: timing.sweep_dispatch([1, 50], **o),
            ["read back", "direct", "indirect", "indirect, replayed"],
            "(ms)",
        ),
        (lambda **o: timing.sweep_bandwidth([1, 5000], **o), ["fill", "copy", "the driver's copy"], "(GB/s)"),
        (
            lambda **o: timing.sweep_refinement(sl.shapes.cube(), [0, 2], **o),
            ["on the device", "NumPy to NumPy"],
            "(ms)",
        ),
    ],
)
def test_each_sweep_draws_a_line_for_each_way(device, ax, sweep, names, unit):
    assert sweep(device=device, repeats=2).plot(ax) is ax
    assert [line.get_label() for line in ax.lines] == names
    assert all(np.isfinite(line.get_ydata()).all() for line in ax.lines)
    assert unit in ax.get_ylabel()
    assert device.label in ax.get_title("left")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lengths": []}, "one size"),
        ({"lengths": [0]}, "from 1 up"),
        ({"repeats": 0}, "repeats"),
        ({"peers": ["x"]}, "NumPy"),
    ],
)
def test_a_bad_sweep_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        timing.sweep_sort(**options)
