"""The rules of subdivision: options, weights, creases and seams."""
