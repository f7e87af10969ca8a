"""From a user's table to arrays. pandas and Arrow are slow to import, so this is imported on first use."""
