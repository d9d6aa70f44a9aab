"""The comparison of methods: metrics, curves and the printed table."""
