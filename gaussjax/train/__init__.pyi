from .loop import fit as fit
from .recipe import Recipe as Recipe
from .run import Run as Run
