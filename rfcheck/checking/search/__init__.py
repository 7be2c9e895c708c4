"""The search for models and settings on which a claim fails. Its candidates can only refute."""
