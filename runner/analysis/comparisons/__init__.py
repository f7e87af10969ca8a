"""The result of a comparison: plain, within a budget, stopped, of runs made elsewhere, or the tuning of a recipe."""
