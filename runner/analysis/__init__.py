"""From run folders to answers: statistics, plots and reports."""
