"""The stability of any `predict` function."""
