"""What a study is asked to measure: its settings, sizes and launch shapes, read and validated."""
