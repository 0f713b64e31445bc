"""The controls that play frames."""

from functools import partial

from ipywidgets import HBox, IntSlider, Play, Widget

from subdivlab.lab.panels.panel import Panel

_MILLISECONDS_PER_FRAME = 40


class PlayPanel(Panel):
    """Play, pause and scrub through the state's `frames`. It is hidden while there are none."""

    def _build(self) -> list[Widget]:
        # The player runs ahead in the browser, so it is not tied: `_refresh` sets its value only while it is paused.
        player = Play(interval=_MILLISECONDS_PER_FRAME, repeat=True, layout={"flex": "0 0 auto"})
        self._on_value("play", player, partial(setattr, self.state, "frame"))
        slider = self._tie("frame", IntSlider(layout={"flex": "1 1 auto"}))
        return [HBox([player, slider])]

    def _refresh(self) -> None:
        frames = self.state.frames if self.state.can_play else None
        player = self.controls["play"]
        last_frame = 0 if frames is None else len(frames) - 1
        self.layout.display = "none" if frames is None else None
        player.max = last_frame
        self.controls["frame"].max = last_frame
        if frames is None:
            player.playing = False
        if not player.playing:
            player.value = self.state.frame

    def _release(self) -> None:
        super()._release()
        self.controls["play"].playing = False  # or its timer would outlive it in the browser
