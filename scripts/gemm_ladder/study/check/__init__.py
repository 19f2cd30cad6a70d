"""The accuracy contract, and the checks that a kernel passes before it is timed."""
