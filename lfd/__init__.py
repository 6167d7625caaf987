"""Robot learning from demonstration: recordings in, safe and adaptable motions out."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
