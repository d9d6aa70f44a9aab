"""A study's folder: the schema of its parameters, and how it is made and upgraded."""
