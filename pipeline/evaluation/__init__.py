"""Caption metrics and statistics."""
