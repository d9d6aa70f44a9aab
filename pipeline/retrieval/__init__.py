"""VSE++, the adapter, MC dropout, ranks and search."""
