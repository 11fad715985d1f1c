"""From a file of molecules to a tuned model, and an account of what the tuning was worth."""
