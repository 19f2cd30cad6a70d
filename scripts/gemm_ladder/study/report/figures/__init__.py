"""report/figures/*.svg, drawn from the analysis. All show our own measurements only.

Each shows the first card that has its rows, so that more cards make it no larger.
"""
