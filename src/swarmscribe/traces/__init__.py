"""Reading the records that agents' hosts keep of their runs."""

from .._base.failures import FormatError
from .._base.text import decode
from .formats import read_runs
from .records import Trace

MAX_TRACE_BYTES = 256 * 1024 * 1024


def read_trace(data: bytes) -> Trace:
    """Read the runs in a file, and name the records that had to be skipped.

    Raises `FormatError` if `data` is longer than `MAX_TRACE_BYTES` or is in no known format.
    """
    if len(data) > MAX_TRACE_BYTES:
        raise FormatError(f"it is past the limit of {MAX_TRACE_BYTES:,} bytes")
    try:
        return read_runs(decode(data))
    except RecursionError:
        raise FormatError("its JSON is nested too deeply") from None
