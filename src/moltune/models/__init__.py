"""Networks, graph operations and training. Nothing here knows of Optuna or SQL."""
