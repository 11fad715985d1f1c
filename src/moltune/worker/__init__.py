"""Claim work, evaluate it in a child process, and record the result."""
