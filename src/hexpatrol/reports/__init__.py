"""What results are shown and saved as: figures, pages and tables."""
