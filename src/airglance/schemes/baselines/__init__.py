"""What a user would try instead: thumbnails, standard vector codes, or the gallery on board."""
