"""A widget that keeps up with a state."""

from ipywidgets import Widget

from subdivlab.lab.closing import Group
from subdivlab.lab.pacing import Pacer
from subdivlab.lab.state.state import State
from subdivlab.lab.style import style_sheet


class Follower(Group):
    """Until it is closed, `_update` runs after each change of `state`, at the browser's pace."""

    def __init__(self, state: State) -> None:
        self.state, self._pacer = state, Pacer(self._update)
        super().__init__([*self._build(), style_sheet()])
        self._pacer.send()
        state.watchers.append(self._pacer.request)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.state!r}>"

    def _build(self) -> list[Widget]:
        """Make the children."""
        raise NotImplementedError

    def _update(self) -> float:
        """Show the state as it is now. Returns the seconds that the browser may need for that."""
        raise NotImplementedError

    def _release(self) -> None:
        self._pacer.cancel()
        if self._pacer.request in self.state.watchers:  # unless the first update failed
            self.state.watchers.remove(self._pacer.request)
