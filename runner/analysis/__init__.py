"""From runs to results: statistics, tables, plots and reports."""
