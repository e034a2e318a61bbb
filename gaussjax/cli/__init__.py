"""The commands. Each imports JAX only once it runs, so that `--help` answers at once."""
