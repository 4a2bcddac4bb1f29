"""Statistics of the model-labelled acts of a tagged corpus. The makers' `acts` are never read here."""
