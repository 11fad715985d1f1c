"""The validated experiment, its search space, and the presets."""
