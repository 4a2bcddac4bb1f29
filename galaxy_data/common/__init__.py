"""Utilities that do not depend on dialogs."""
