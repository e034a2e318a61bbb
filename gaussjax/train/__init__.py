"""The training loop and its run folder. Names load on first use, as `Recipe` needs no JAX."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
