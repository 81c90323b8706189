"""Telling the objects of other packages, none of which has to be installed."""

import sys


def is_a(value: object, module: str, *classes: str) -> bool:
    """Whoever has an instance has imported its module."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in classes)
