"""Shape formation: traces, and the reproduction of Boroson, Sha and Ayanian's experiments."""
