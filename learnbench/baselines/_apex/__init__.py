"""Apex's components: the features, the trackers that compute them, and the network."""
