from html import escape

import numpy as np
import pyopencl as cl
import pytest
from ipywidgets.widgets.widget import _instances

import subdivlab as sl
from subdivlab.lab import timing

TWIST = """kernel void twist(global const float *points, global float *twisted) {
    vstore3(vload3(get_global_id(0), points).yzx, get_global_id(0), twisted);
}"""


def test_the_picker_lists_every_device_and_a_users_queue(device):
    picker = timing.DevicePicker()
    assert ([each for _, each in picker.options], picker.value) == (sl.devices(), device)
    queue = cl.CommandQueue(device.context)
    assert timing.DevicePicker(queue).value.queue is queue


def test_the_kernel_panel_runs_on_the_device_that_is_picked():
    panel = timing.KernelPanel()
    panel.controls["count"].value = 1024
    for device in sl.devices():
        panel.controls["device"].value = device
        panel.controls["run"].click()
        np.testing.assert_array_equal(panel.results["axpy"]["y"], 3 * np.arange(1024))
        assert escape(device.label) in panel.report.value
        assert "9 launches" in panel.report.value


def test_the_kernel_panel_makes_up_vectors_counts_and_local_memory():
    panel = timing.KernelPanel("""kernel void f(global int3 *out, int n, float2 v, local int *own) {
        own[get_local_id(0)] = n + v.y;
        out[get_global_id(0)] += own[get_local_id(0)];
    }""")
    panel.controls["count"].value, panel.controls["local"].value = 1024, 8
    panel.controls["run"].click()
    np.testing.assert_array_equal(panel.results["f"]["out"][:, 2], np.arange(1024) + 1026)


def test_a_build_error_is_shown_as_text_until_it_is_mended():
    panel = timing.KernelPanel("#error <img src=x>\n")
    panel.controls["run"].click()
    assert "source.cl:1" in panel.message.value
    assert "&lt;img" in panel.message.value
    assert "<img" not in panel.message.value
    panel.controls["source"].value = "kernel void f(global int *x) { x[get_global_id(0)] = 7; }"
    panel.controls["run"].click()
    assert not panel.message.value
    assert (panel.results["f"]["x"] == 7).all()


def test_a_kernel_that_overruns_its_arrays_is_told_their_length_and_runs_with_longer_ones():
    panel = timing.KernelPanel(TWIST)
    panel.controls["run"].click()
    assert "twist failed" in panel.message.value
    assert "262,144 elements" in panel.message.value
    panel.controls["multiple"].value = 3
    assert "786,432 elements" in panel.arrays.value
    panel.run()
    assert panel.results["twist"]["twisted"][-3:].tolist() == [786_430, 786_431, 786_429]


def test_a_write_just_past_an_array_is_noticed():
    panel = timing.KernelPanel("""kernel void f(global int *x, global const int *y) {
        x[get_global_id(0) + 1] = y[get_global_id(0) + 1];
    }""")
    with pytest.raises(sl.DeviceError, match="past the end of x"):
        panel.run()


def test_a_crash_ends_only_the_run():
    panel = timing.KernelPanel("kernel void wild(global int *x) { x[(long)x[1] << 44] = 0; }")
    with pytest.raises(sl.DeviceError, match="wild failed"):
        panel.run()


def test_an_endless_kernel_is_ended():
    panel = timing.KernelPanel(
        "kernel void spin(volatile global int *x) { while (x[get_global_id(0)] == 0); }", time_limit=0.3
    )
    panel.controls["run"].click()
    assert "spin was ended" in panel.message.value
    assert not panel.controls["run"].disabled


def test_stepping_through_the_network_sorts_the_keys():
    panel = timing.SortPanel()
    panel.controls["length"].value = 12
    picture = panel.network.value
    assert (np.diff(panel.keys_shown) < 0).any()
    panel.controls["step"].value = 3
    assert (np.diff(panel.keys_shown.reshape(3, 4)) > 0).all()
    panel.controls["step"].value = panel.controls["step"].max
    assert panel.keys_shown.tolist() == list(range(12))
    assert panel.network.value != picture


def test_the_sort_panel_sweeps_lengths_and_work_groups():
    panel = timing.SortPanel()
    panel.controls["bits"].value, panel.controls["work_groups"].value = (5, 6), (1, 16)
    panel.controls["run"].click()
    assert panel.sweep.sizes.tolist() == [32, 64]
    assert [line.get_label() for line in panel.plot.ax.lines][:2] == ["work-group of 1", "work-group of 16"]
    assert panel.progress.value == 1
    panel.controls["bits"].value = (5, 7)
    assert (panel.sweep, panel.plot.ax) == (None, None)


def test_the_dispatch_panel_times_the_chain_that_is_asked_for():
    panel = timing.DispatchPanel()
    panel.controls["links"].value, panel.controls["powers"].value = 3, (1, 2)
    panel.controls["run"].click()
    assert (panel.sweep.sizes.tolist(), len(panel.plot.ax.lines)) == ([10, 100], 4)
    assert [len(bars.get_paths()) for bars in panel.timeline.ax.collections[1:]] == [3, 3]
    assert panel.device.label in panel.plot.ax.get_title("left")
    assert panel.device.label in panel.timeline.ax.get_title("left")

    panel.progress.observe(lambda change: change.new and panel.controls["stop"].click(), "value")
    panel.controls["powers"].value = (0, 7)
    panel.controls["run"].click()
    assert "Stopped" in panel.message.value
    assert (panel.sweep, panel.plot.ax, panel.timeline.ax) == (None, None, None)


@pytest.mark.parametrize("name", ["KernelPanel", "SortPanel", "DispatchPanel"])
def test_closing_a_panel_leaves_no_widget_open(name):
    before = set(_instances)
    getattr(timing, name)().close()
    assert set(_instances) <= before
