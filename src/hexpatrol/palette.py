"""Colours for figures, RViz and the terminal, all readable with colour blindness."""

# Names of matplotlib colour maps whose lightness rises evenly.
SCORE_COLOURS = "viridis"
IDLENESS_COLOURS = "magma"
RELIEF_COLOURS = ("#86A889", "#CFCB9F", "#F4EDE0")  # from low ground to high
# Okabe and Ito, "Color Universal Design".
SERIES_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
UNSEEABLE_COLOUR = "#00B8E6"  # which no map of idleness holds
STUCK_COLOUR = "#E8401C"
# Over a photo, from just seen to due. The last is for ground that is overdue.
OVERDUE_COLOURS = ("#2FB8A0", "#C8D84A", "#FFB000", "#C2185B")
