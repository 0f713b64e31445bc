"""The controls. Each panel is a widget that takes a state, and works on its own."""
