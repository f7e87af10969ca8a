"""From a user's table to arrays. pandas, Arrow and DuckDB are slow to import, so this is imported on first use."""
