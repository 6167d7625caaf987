"""Tables of text: their dialects, their headers and the programs that export them."""
