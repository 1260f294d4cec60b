"""What the command line does, as functions. The package `whymiss` exports them."""
