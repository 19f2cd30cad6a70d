"""The Markdown pages, in which report/templates words the findings."""
