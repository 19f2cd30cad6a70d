"""The library: problems, kernel descriptions, the compiler, plans and launching."""
