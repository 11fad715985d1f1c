"""What a trial evaluates. A problem knows nothing of Optuna or of the database."""
