"""Colours that stay apart under the common kinds of colour blindness."""

# Okabe and Ito's palette
STRONG = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
STATES = STRONG[:6]  # without black and grey, which the map uses
# After Paul Tol's pale palette. The first marks danger.
PALE = ("#FFCCCC", "#BBCCEE", "#CCDDAA", "#EEEEBB", "#CCEEFF", "#DDCCEE", "#FFDDAA", "#DDDDDD")
