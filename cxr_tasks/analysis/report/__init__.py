"""A comparison as one HTML page, and its plots as SVG and PDF."""
