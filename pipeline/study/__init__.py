"""The study: folds, runs on equal budgets, baselines, and the verdict."""
