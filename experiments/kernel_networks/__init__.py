"""The experiments of the second half of Mairal's talk: the kernel representation."""
