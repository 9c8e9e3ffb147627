"""Running the product on data, and showing how it did."""
