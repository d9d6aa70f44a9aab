"""Each file layout, read into one table of pairs."""
