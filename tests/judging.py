from gemm_ladder.study.check.accuracy import HOST, compare_product
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.identities import identities

U = 2.0**-24


def judge(product, c):
    """Raises if C breaks the contract, and returns its relative error."""
    return compare_product(HOST, product, c).require_right()


def check_identities(multiply, shape, upload, download):
    """Clauses 5 to 7 for `multiply(a, b)`, on the arrays that `upload` makes of NumPy's."""
    for each in identities(shape):
        is_row_major = each.problem.layout[0] == "n"
        a = upload(each.a) if is_row_major else upload(each.a.T.copy()).T
        c = download(multiply(a, a.T if each.problem.symmetric else upload(each.b)))
        try:
            each.require(c)
        except WrongResultError as error:
            raise WrongResultError(f"on {each.name} at {each.problem}: {error}") from None
