"""Users' files and the built-in data sets, as pairs. One file for each format."""
