"""Text: a kind of dataset, with its own triggers, models and defences."""
