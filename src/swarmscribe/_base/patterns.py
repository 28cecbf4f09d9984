"""Regular expressions that are compiled when they are first used.

A hook is a new process for every tool call, and it uses few of the patterns that it imports.
"""

import re
from typing import Any, AnyStr, cast


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, except that the result cannot be passed to the functions of `re`."""
    return cast(re.Pattern[AnyStr], _Lazy(pattern, flags))


class _Lazy:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Once the method is stored, later calls go straight to it.
        value = vars(self)[name] = getattr(re.compile(*self._source), name)
        return value
