"""The two papers, reproduced, with a verdict on each of their claims."""
