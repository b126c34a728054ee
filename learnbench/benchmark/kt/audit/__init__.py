"""The leak audit: check that a prediction depends only on the same student's earlier attempts."""
