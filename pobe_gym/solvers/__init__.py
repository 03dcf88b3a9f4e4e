"""Checked calls to HiGHS, DAQP, Clarabel and SciPy. A failure is an error, never a number."""
