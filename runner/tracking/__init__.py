"""Mirrors run folders to MLflow, from a process of its own, and reads and deletes runs. Nothing else imports MLflow."""
