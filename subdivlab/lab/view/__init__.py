"""Pictures in the browser, through pythreejs, and the mouse on them."""
