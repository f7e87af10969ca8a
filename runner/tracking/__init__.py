"""Mirrors run folders to MLflow, from a process of its own. Nothing else imports MLflow."""
