"""The controls that open and save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ipywidgets import HTML, Text, Widget

from subdivlab import MeshError
from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.lab.panels.picker import FilePicker
from subdivlab.lab.state.refusals import Refusal
from subdivlab.lab.state.saving import holds_cage
from subdivlab.lab.state.state import State
from subdivlab.lab.view.view import View
from subdivlab.text import counted

Writer = Callable[[Path, bool], str]  # takes a path and whether to overwrite it, and says what it has done

# Where `sl.load` advises a keyword, buttons take the place of that advice. Each has the keywords that it passes.
_EMPTY: dict[str, Any] = {"creases": {}, "corners": {}, "holes": [], "edits": []}
_BUTTONS_FOR_ADVICE = {
    "Choose with scheme=": {"Open it smooth": {"scheme": "catmull-clark"}, "Open it flat": {"scheme": "bilinear"}},
    **{f"Pass {keyword}=": {f"Open it without {keyword}": {keyword: empty}} for keyword, empty in _EMPTY.items()},
}


class FilePanel(Panel):
    """Open and save the cage, and save its smooth surface, where the kernel runs. With a view, export that too."""

    _follows_only = ()

    def __init__(self, state: State, view: View | None = None) -> None:
        self._view = view
        super().__init__(state)

    def _build(self) -> list[Widget]:
        self.picker = FilePicker(self.state, _mesh_endings, self._open)
        self.controls["path"] = Text("cage.obj", description="File")
        self.controls["surface path"] = Text("surface.stl", description="Save as")
        self.readout = HTML(note("The name's ending chooses the format."))
        cage_buttons = [
            self._button("Open", lambda: self._open(self._typed("path"))),
            self._button("Save", lambda: self._write(self._save_cage, self._typed("path")), icon="save"),
        ]
        surface_buttons = [
            self._button("Save surface", lambda: self._write(self._save_surface, self._typed("surface path")))
        ]
        if self._view:
            surface_buttons.append(self._button("HTML", self._export, icon="share", tooltip="The view, as a web page"))
        return [
            heading("Open a cage"),
            self.picker,
            heading("Cage"),
            self.controls["path"],
            row(*cage_buttons),
            heading("Smooth surface"),
            self.controls["surface path"],
            row(*surface_buttons),
            self.readout,
        ]

    def _typed(self, box: str) -> Path:
        path = Path(self.controls[box].value.strip()).expanduser()
        if not path.name:
            raise OSError("Type the name of a file first.")
        return path

    def _open(self, path: Path, **options: Any) -> None:
        self.readout.value = ""
        try:
            self.state.load(path, **options)
        except MeshError as error:
            for advice, choices in _BUTTONS_FOR_ADVICE.items():
                reason, found, _ = str(error).partition(advice)
                if found:
                    remedies = {label: partial(self._open, path, **options | more) for label, more in choices.items()}
                    raise Refusal(reason.strip(), remedies) from error
            raise
        if not self.state.message:
            self.readout.value = note(f"Opened {path.name}.")

    def _write(self, writer: Writer, path: Path, overwrite: bool = False) -> None:
        self.readout.value = ""
        self.state.message = ""
        try:
            self.readout.value = note(writer(path, overwrite))
        except FileExistsError as error:
            raise Refusal(str(error), {"Overwrite it": partial(self._write, writer, path, overwrite=True)}) from error

    def _export(self) -> None:
        self._write(self._save_page, self._typed("surface path").with_suffix(".html"))

    def _save_cage(self, path: Path, overwrite: bool) -> str:
        if not holds_cage(path, self.state.cage):
            remedies = {
                "Save the smooth surface": partial(self._write, self._save_surface, path),
                "Save the cage as OBJ": partial(self._write, self._save_cage, path.with_suffix(".obj")),
            }
            raise Refusal(f"{path.suffix[1:].upper()} cannot hold a cage, only finished triangles.", remedies)
        self.state.save(path, overwrite=overwrite)
        return f"Saved {path.resolve()}."

    def _save_surface(self, path: Path, overwrite: bool) -> str:
        surface = self.state.save_surface(path, overwrite=overwrite)
        size = " × ".join(f"{side:.3g}" for side in np.ptp(surface.points, axis=0))
        closed = self.state.cage.is_closed
        verdict = "It is closed, and ready to print." if closed else "Fill its openings to print."
        return f"Saved {path.resolve()}: {counted(len(surface.polygons), 'triangle')}, {size} in size. {verdict}"

    def _save_page(self, path: Path, overwrite: bool) -> str:
        assert self._view
        self._view.export_html(path, overwrite=overwrite)
        return f"Exported {path.resolve()}."


def _mesh_endings() -> tuple[str, ...]:
    from subdivlab.formats.files import FORMATS  # slow to import, and a first picture does not need it

    return FORMATS
