---
# The audit asks for this wherever pods may swap.
swap_tune: true
