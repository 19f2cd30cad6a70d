"""What a call of Snakemake will do: its cards, its jobs and their parameters."""
