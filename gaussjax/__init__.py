"""Vision models whose predictions hold still when the image moves.

Names load on first use, from the list in `__init__.pyi`: the pure functions never import Flax or a
data library, and `gaussjax --help` never imports JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
