"""Looking after a host: whether it is fit, and what a trial costs on it."""
