"""VSE++, MC dropout and ranks."""
