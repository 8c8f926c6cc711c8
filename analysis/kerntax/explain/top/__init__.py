"""From live counts to rates and their cost."""
