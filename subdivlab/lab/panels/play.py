"""The controls that play frames."""

from ipywidgets import HBox, IntSlider, Play, Widget

from subdivlab.lab.panels.panel import Panel


class PlayPanel(Panel):
    """Play, pause and scrub through the state's `frames`. It is hidden while there are none."""

    def _build(self) -> list[Widget]:
        play = Play(interval=40, repeat=True, layout={"flex": "0 0 auto"})
        # The player runs ahead in the browser, so its value is not written back while it plays.
        self._on_value("play", play, lambda frame: setattr(self.state, "frame", frame))
        return [HBox([play, self._tie("frame", IntSlider(layout={"flex": "1 1 auto"}))])]

    def close(self) -> None:
        """Stop playing, and free the panel's widgets."""
        if getattr(self, "comm", None) is not None:
            self.controls["play"].playing = False  # or its timer would outlive it in the browser
        super().close()

    def _refresh(self) -> None:
        frames, play = self.state.frames, self.controls["play"]
        self.layout.display = "none" if frames is None else None
        play.max = self.controls["frame"].max = 0 if frames is None else len(frames) - 1
        if frames is None:
            play.playing = False
        if not play.playing:
            play.value = self.state.frame
