"""Benchmarks: each suite yields races, in which rivals are timed in turn."""
