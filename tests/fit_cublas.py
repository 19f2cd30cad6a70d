"""Fits CUBLAS_WEIGHTS of gemm_ladder/torch/costs.py, and prints them:

    PYTHONPATH=tests/fake python tests/fit_cublas.py

It uses the H100's random and thin shapes, and none that a program is known to make. An estimate
that is too slow counts threefold, since it could take a product that cuBLAS would have won.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from fake_dispatcher import H100

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.torch.costs import cublas_terms

FOLDER = Path(__file__).parents[1] / "results/h100"


def shares_of_terms():
    """Each term over cuBLAS's measured time, with a row for each shape."""
    rows = pd.concat(pd.read_csv(FOLDER / f"{name}_shapes.csv") for name in ("random", "thin"))
    rows = rows[rows["dtype"] == "float32"].dropna(subset="baseline_seconds")
    rows = rows.drop_duplicates(["m", "n", "k"])
    shapes = rows[["m", "n", "k"]].to_numpy().tolist()
    terms = [cublas_terms(H100, StridedGemm.without_gaps(Shape(*each))) for each in shapes]
    return np.array(terms) / rows[["baseline_seconds"]].to_numpy()


def fit(shares):
    """Least absolute relative error, by least squares that is weighted again and again."""
    terms, rest, importance = shares[:, 1:], 1 - shares[:, 0], np.ones(len(shares))
    for _ in range(200):
        weights, *_ = np.linalg.lstsq(terms * importance[:, None], rest * importance)
        errors = terms @ weights - rest
        importance = np.sqrt(np.where(errors > 0, 3, 1) / np.maximum(abs(errors), 1e-3))
    return weights, 1 + errors


if __name__ == "__main__":
    weights, ratios = fit(shares_of_terms())
    print("CUBLAS_WEIGHTS =", tuple(weights.round(2).tolist()))
    print("Over the measured time, by decile:", np.quantile(ratios, np.linspace(0, 1, 11)).round(2))
