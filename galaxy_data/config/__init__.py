"""Declarative configuration: build settings, the source catalog and act maps."""
