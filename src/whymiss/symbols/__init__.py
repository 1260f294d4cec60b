"""From addresses to functions, lines, variables and fields."""
