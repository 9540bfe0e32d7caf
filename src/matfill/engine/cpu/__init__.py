"""Compiled kernels, and the functions of one block that call them."""
