"""Choose a working size, segment at that size, and fit the result to the full one."""
