"""The server: cameras and networks in, sightings out, and a page to watch it."""
