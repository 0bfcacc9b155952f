"""The MLflow mirror and dashboard."""
