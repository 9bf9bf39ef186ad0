"""The operator page and the Prometheus metrics."""
