"""One short module for each DVC stage: read parameters, call the library, write outputs."""
