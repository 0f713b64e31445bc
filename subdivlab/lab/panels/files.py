"""The controls that open and save."""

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
            self._button("Open", self._open_cage, icon="folder-open"),
            self._button("Save", self._save_cage, icon="save"),
        ]
        if self._view:
            tooltip = "Export the view as one web page"
            buttons.append(self._button("HTML", self._export_view, icon="share", tooltip=tooltip))
        return [heading("Cage"), self.controls["path"], self.controls["overwrite"], row(*buttons), self._outcome]

    def _open_cage(self) -> None:
        path = self._begin()
        self.state.load(path)
        self._report(f"Opened {path}.")

    def _save_cage(self) -> None:
        path = self._begin()
        self.state.save(path, overwrite=self.controls["overwrite"].value)
        self.controls["overwrite"].value = False  # the box is ticked for one file at a time
        self._report(f"Saved {path}.")

    def _export_view(self) -> None:
        assert self._view
        path = self._begin().with_suffix(".html")
        self._view.export_html(path, overwrite=self.controls["overwrite"].value)
        self.controls["overwrite"].value = False
        self._report(f"Exported {path}.")

    def _begin(self) -> Path:
        """Clear the last outcome, and return the path that the user typed."""
        self._outcome.value = ""
        self.state.message = ""
        path = Path(self.controls["path"].value.strip()).expanduser()
        if not path.name:
            raise OSError("Type the name of a file first.")
        return path

    def _report(self, success: str) -> None:
        if not self.state.message:
            self._outcome.value = note(success)
