"""Concept weighters, one per module."""
