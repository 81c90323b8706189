"""What can be defined only where pyarrow is installed."""

import pyarrow as pa

from ._errors import DecimalOverflowError


class RequestedTypeOverflowError(DecimalOverflowError, pa.ArrowInvalid):  # type: ignore[misc]
    """A value does not fit a requested type. Whoever calls pyarrow expects its `ArrowInvalid` for that."""
