"""One file for each kind of caption file that people bring."""
