"""What commands find out, laid out for people, for JSON and for notebooks."""
