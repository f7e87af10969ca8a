"""A study: a cached function from trials to their runs, whose cache is a folder."""
