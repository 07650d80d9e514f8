"""Our recipe. Nothing in here trains, or receives a true label."""
