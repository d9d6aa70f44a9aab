"""One short module for each DVC stage: read its record, call the library, write its outputs.

They are installed as `simicl.stages`. records.py says what each stage's record holds.
"""

import gc

# At the default of 700, a stage spends half a second sweeping what it has just imported.
gc.set_threshold(10_000)
