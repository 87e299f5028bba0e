"""What the compiled code is written in: classes that Numba can cache, and vectors of eight numbers.

Compiled code allocates nothing and counts no references. Python owns every array, and a kernel that
runs out of room returns and says so. An index is never negative: it does not count from the end.
"""
