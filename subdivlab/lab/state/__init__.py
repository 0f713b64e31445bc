"""What a lab knows, as observable traits. Nothing here makes a widget."""
