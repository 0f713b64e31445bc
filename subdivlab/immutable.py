"""What the public classes that never change have in common."""

from typing import Any, Self


class Immutable:
    """Refuses to set or delete a public attribute, since tables and caches were derived from the old value.

    A class keeps its own state in attributes that start with an underscore, and shows it through properties.
    """

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise self._refusal(name)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        raise self._refusal(name)

    # A copy could never differ, and one made through a pickle would lose its device.

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _refusal(self, name: str) -> AttributeError:
        return AttributeError(f"Cannot change {name!r}: a {type(self).__name__} is immutable. Make a new one.")
