"""The one torch trainer, which serves every neural model, alone or packed. It imports no Ray."""
