"""Keep passwords, tokens and keys out of whatever is made to be shared."""

from kerntax.model.masking.masker import Masker, masked, safe_cut

__all__ = ["Masker", "masked", "safe_cut"]
