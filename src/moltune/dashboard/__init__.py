"""optuna-dashboard, served read-only."""
