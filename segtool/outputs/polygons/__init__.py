"""Regions as polygons: traced, simplified, and written as GeoJSON or a GeoPackage."""
