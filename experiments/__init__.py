"""The scripts behind docs/results.md. Run each as `python -m experiments.NAME` in a clone."""
