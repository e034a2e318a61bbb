"""The experiments of the first half of Mairal's talk: kernel-norm regularizers."""
