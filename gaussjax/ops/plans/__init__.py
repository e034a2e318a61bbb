"""Ways to apply an operator. All give the same numbers; `choice` says which is fastest where."""
