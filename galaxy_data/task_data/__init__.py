"""Benchmark splits for fine-tuning and scoring, with states, goals and databases."""
