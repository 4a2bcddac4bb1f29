"""The operations that combine corpora and models: train, evaluate, label, chat and demo."""
