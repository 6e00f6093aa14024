"""What steps put out: how it is written, kept, read back and previewed."""
