"""Getting about an arena: its roadmap, tours and regions, guidance, and wind estimates."""
