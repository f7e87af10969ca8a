"""From trials to run folders: cohorts, the loop, and where they run."""
