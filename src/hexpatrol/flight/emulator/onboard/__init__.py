"""The software on board: what the two firmwares share, and each of them."""
