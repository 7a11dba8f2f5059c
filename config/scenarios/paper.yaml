# The world as the text of Kent, Richards and Johnson gives it: 56 hexes in a 100 m square.
# Every other setting keeps its default, which is the paper's. docs/scenarios.md lists them.
version: 1
area:
  width_m: 100
  height_m: 100
  origin_m: [0, 0]
  columns: 8
  rows: 7
