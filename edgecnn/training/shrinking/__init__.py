"""Distils a model into a narrower net."""
