"""Keeping what is derived from an object, for as long as that object lives.

What depends on the object alone is a `functools.cached_property`. What takes more arguments, or is derived by a
later package than the object's own, is a `memoized` function.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

_Function = TypeVar("_Function", bound=Callable[..., Any])
_MOST_RESULTS = 1024  # on one object. Ever new arguments, such as array shapes, must not fill the memory


class _Memo(dict[Any, Any]):
    """One object's results. It comes out of a pickle empty, since many of them live on a device."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Memo, ()


def memoized(function: _Function) -> _Function:
    """Like `functools.cache`, but results are kept on the first argument, and are freed with it.

    The other arguments are positional and hashable. Threads that ask at the same time may each compute the result,
    but all get the same one.
    """

    @wraps(function)
    def recall(owner: Any, *arguments: Any) -> Any:
        key = (function, *arguments)
        try:
            return owner._memo[key]
        except (AttributeError, KeyError):
            pass
        result = function(owner, *arguments)
        memo = vars(owner).setdefault("_memo", _Memo())
        if len(memo) >= _MOST_RESULTS:
            memo.clear()
        return memo.setdefault(key, result)

    return recall  # type: ignore[return-value]


def jointly_memoized(function: _Function) -> _Function:
    """Like `memoized`, for one result for each pair of two objects. It is freed as soon as either of them is.

    `memoized` would keep the second object alive. Any further arguments must follow from the first two, and the
    result must refer to neither.
    """

    @memoized
    def results_on(owner: Any) -> WeakKeyDictionary[Any, Any]:
        return WeakKeyDictionary()

    @wraps(function)
    def recall(owner: Any, partner: Any, *arguments: Any) -> Any:
        results = results_on(owner)
        if partner not in results:
            results.setdefault(partner, function(owner, partner, *arguments))
        return results[partner]

    return recall  # type: ignore[return-value]


def forget(owner: Any) -> None:
    """Drop all the results that `memoized` functions keep on an object."""
    vars(owner).pop("_memo", None)
