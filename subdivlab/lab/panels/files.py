"""The controls that open and save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ipywidgets import HTML, Checkbox, Text, Widget

from subdivlab.lab.panels.panel import Panel, heading, note, row
from subdivlab.lab.state.state import State
from subdivlab.lab.view.view import View


class FilePanel(Panel):
    """Open and save the cage, where the kernel runs. With a view, export that too."""

    def __init__(self, state: State, view: View | None = None) -> None:
        self._view = view
        super().__init__(state)

    def _build(self) -> list[Widget]:
        self.controls["path"] = Text("cage.obj", description="File")
        self.controls["overwrite"] = Checkbox(description="Overwrite the file if it exists", indent=False)
        self._outcome = HTML(note("The name's ending chooses the format."))
        buttons = [
            self._button("Open", partial(self._use, "Opened", self.state.load), icon="folder-open"),
            self._button("Save", partial(self._use, "Saved", partial(self._write, self.state.save)), icon="save"),
        ]
        if self._view:
            export = partial(self._use, "Exported", partial(self._write, self._view.export_html), ".html")
            buttons.append(self._button("HTML", export, icon="share", tooltip="Export the view as one web page"))
        return [heading("Cage"), self.controls["path"], self.controls["overwrite"], row(*buttons), self._outcome]

    def _use(self, done: str, action: Callable[[Path], None], suffix: str | None = None) -> None:
        self._outcome.value = self.state.message = ""
        path = Path(self.controls["path"].value.strip()).expanduser()
        if not path.name:
            raise OSError("Type the name of a file first.")
        path = path.with_suffix(suffix) if suffix else path
        action(path)
        if not self.state.message:
            self._outcome.value = note(f"{done} {path}.")

    def _write(self, write: Callable[..., None], path: Path) -> None:
        write(path, overwrite=self.controls["overwrite"].value)
        self.controls["overwrite"].value = False  # leave is given for one file at a time
