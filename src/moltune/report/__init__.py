"""Stored results -> statistics -> tables and plots."""
