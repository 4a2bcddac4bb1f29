"""Detection of duplicate dialogs, and the signatures that detect held-out dialogs in training data."""
