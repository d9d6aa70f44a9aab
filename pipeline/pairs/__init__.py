"""The table of pairs, with its photos, splits and vocabulary."""
