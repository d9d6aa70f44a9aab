"""One file for each measure of how hard a pair is."""
