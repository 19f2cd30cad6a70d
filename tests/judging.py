from gemm_ladder.study.check.accuracy import HOST, compare_floats

U = 2.0**-24


def judge(product, c):
    """Raises if C breaks the contract, and returns its relative error."""
    return compare_floats(HOST, product, c).require_right()
