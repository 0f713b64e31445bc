"""Choosing a file: from the folders where the kernel runs, or by uploading it."""

from collections.abc import Callable, Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ipywidgets import FileUpload, Select, ToggleButton, Widget

from subdivlab.lab.panels.panel import Panel, row
from subdivlab.lab.state.state import State

_ROWS = 7
_MOST_LISTED = 2000


class FilePicker(Panel):
    """Calls `on_pick` with the path of a file whose ending is among `endings()`, such as "obj"."""

    _follows_only = ()

    def __init__(self, state: State, endings: Callable[[], Collection[str]], on_pick: Callable[[Path], None]) -> None:
        self._endings = endings
        self._on_pick = on_pick
        self._folder = Path()
        self._uploads: list[TemporaryDirectory[str]] = []  # kept, since textures are read later
        super().__init__(state)

    def _build(self) -> list[Widget]:
        browse = ToggleButton(description="Browse", icon="folder-open", tooltip="Pick a file where the kernel runs")
        upload = FileUpload(multiple=True, tooltip="From this computer, with any files that go with it. Up to 10 MB")
        listing = Select(rows=_ROWS, layout={"display": "none"})
        return [
            row(self._on_value("browse", browse, self._toggle), self._on_value("upload", upload, self._receive)),
            self._on_value("listing", listing, self._choose),
        ]

    def _toggle(self, is_open: bool) -> None:
        self.controls["listing"].layout.display = None if is_open else "none"
        if is_open:
            self._list(self._folder)

    def _list(self, folder: Path) -> None:
        folder = folder.resolve()
        shown = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        options = [("../", folder.parent)]
        options += [(f"{path.name}/", path) for path in shown if path.is_dir()]
        options += [(path.name, path) for path in shown if path.is_file() and self._fits(path)]
        self._folder = folder
        with self._setting_controls():
            self.controls["listing"].options = options[:_MOST_LISTED]
            self.controls["listing"].index = None

    def _choose(self, path: Path) -> None:
        if path.is_dir():
            self._list(path)
        else:
            self.controls["browse"].value = False
            self._on_pick(path)

    def _receive(self, files: tuple[Any, ...]) -> None:
        """Files that are uploaded together lie side by side, as an OBJ and its materials must."""
        with self._setting_controls():
            self.controls["upload"].value = ()
        self._uploads.append(TemporaryDirectory(prefix="subdivlab-"))
        paths = [Path(self._uploads[-1].name, Path(file["name"]).name) for file in files]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file["content"])
        fitting = list(filter(self._fits, paths))
        if not fitting:
            raise OSError(f"Upload a file that ends in one of: {', '.join(self._endings())}.")
        self._on_pick(fitting[0])

    def _fits(self, path: Path) -> bool:
        return path.suffix.lower().removeprefix(".") in self._endings()

    def _release(self) -> None:
        super()._release()
        for folder in self._uploads:
            folder.cleanup()
