"""Moving a cage's points so that its limit surface fits, or passes through, given points."""
