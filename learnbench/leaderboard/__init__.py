"""The leaderboard app and the published records."""
