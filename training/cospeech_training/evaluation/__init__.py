"""Figures, plots and contact sheets for a bundle."""
