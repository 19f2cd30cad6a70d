"""report/figures/*.svg, drawn from the analysis. All show our own measurements only."""
