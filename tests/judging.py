from gemm_ladder.measure.accuracy import HOST, compare_floats


def judge(product, c):
    """Raises if C breaks the contract, and returns its relative error."""
    return compare_floats(HOST, product, c).require_right()
