"""Compiled code. Python validates; kernels only loop."""
