"""Pretrained text models and their embedding cache."""
