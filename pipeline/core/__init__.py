"""What every package stands on: errors, files, hardware, progress and the table of methods."""
