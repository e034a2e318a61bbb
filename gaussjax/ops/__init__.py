"""Pure functions: borders, axis maps, filter banks, the layer and resampling."""
