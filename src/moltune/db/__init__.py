"""Our tables beside Optuna's, and the only SQL in the package."""
