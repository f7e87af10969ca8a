"""From runs and verdicts to results: tables, sentences, plots and reports."""
