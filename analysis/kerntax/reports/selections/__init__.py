"""What a flame graph can select: the stacks of a state, of a function, or of a line of the bill.

A selection's sum comes from samples. The figure that leads to it often does not, so each has a
note that sets the two side by side.
"""
