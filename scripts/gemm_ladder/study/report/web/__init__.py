"""report/index.html: the rendered pages and figures in one file, with charts to explore."""
