"""Kernels in the styles that people write, with the options that each needs."""

from pathlib import Path

FOLDER = Path(__file__).parent
OPTIONS = {
    "template.cu": [
        "--call",
        "sgemm<64><<<dim3(n / 64, m / 64), 256, 0, stream>>>(m, n, k, alpha, a, b, beta, c)",
    ],
    "launcher.cu": ["--call", "mine::hgemm(a, k, b, n, c, n, m, n, k)", "--type", "float16"],
    "columns.cu": [
        "--call",
        "add_product<<<dim3((m + 31) / 32, (n + 31) / 32), dim3(32, 32)>>>(a, b, c, m, k, n)",
        "--column-major",
    ],
}
