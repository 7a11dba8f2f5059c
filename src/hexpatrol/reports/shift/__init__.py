"""What a client reads of a flight: its log, its lapses and their causes, and its flights."""
